// The HDF5 file of each sample's name, label, logits and pooled features.
#pragma once

#include "compiler/runtime/engine.h"
#include "data/shards/hdf5_file.h"

namespace convoy {

// Logits and features of some samples, without padding, and the features in PyTorch's order.
struct Outputs {
  std::vector<float> logits;
  std::vector<float> features;

  static Outputs of(const Engine& engine, const Graph& network, int slot, int count);
};

// The file appears under its name when it is finished.
class OutputsFile {
 public:
  // `classes` name the logits. A label is an index into `label_names`, or -1.
  struct Heading {
    std::vector<std::string> names;
    std::vector<std::int32_t> labels;
    std::vector<std::string> label_names;
    std::vector<std::string> classes;
  };
  // Throws unless the path may be written. Returns the path to give the constructor.
  static Path claim(const Path& path, std::span<const Path> inputs);

  OutputsFile(const Path& path, const Heading& heading, const Engine& engine, const Graph& network);

  void append(const Outputs& outputs);
  void finish();

 private:
  PendingFile pending_;
  Hdf5File file_;
  std::uint64_t classes_;
  std::uint64_t rows_ = 0;
};

}  // namespace convoy
