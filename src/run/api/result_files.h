// What `eval` and `predict` write: the CSV of predictions, and the HDF5 file of logits and
// features.
#pragma once

#include "base/privacy.h"
#include "data/shards/hdf5_file.h"
#include "run/metrics/prediction.h"
#include "run/spec/inference_specs.h"
#include "run/train/ensemble.h"

namespace convoy {

// Samples of all ranks, in order.
struct ResultRows {
  std::vector<std::string> names;
  Outputs outputs;
  std::vector<std::int32_t> labels;  // these two are empty where the truth is unknown
  std::vector<float> targets;

  std::span<const double> logits(std::size_t row) const { return part(outputs.logits, row); }
  Truth truth(std::size_t row) const {
    return {labels.empty() ? 0 : labels[row], part(targets, row)};
  }

 private:
  template <class T>
  std::span<const T> part(const std::vector<T>& all, std::size_t row) const {
    return std::span(all).subspan(row * (all.size() / names.size()), all.size() / names.size());
  }
};

// Rank 0 alone has them. They appear under their names when they are finished.
class ResultFiles {
 public:
  // Throws unless they may be written.
  ResultFiles(const ResultOptions& options, std::span<const Path> inputs, bool has_truth);

  // They are no more readable than this.
  void narrow(const std::function<void(Audience&)>& by);
  void open(PredictionTable table, std::size_t features);
  void append(const ResultRows& rows);
  void finish();

 private:
  struct Target {
    Path path;
    Audience audience{path};
    std::optional<PendingFile> pending;
  };

  PredictionTable table_;
  std::size_t features_ = 0;
  std::unique_ptr<Target> csv_target_;
  std::unique_ptr<Target> saved_target_;
  std::unique_ptr<File> csv_;
  std::unique_ptr<Hdf5File> saved_;
};

}  // namespace convoy
