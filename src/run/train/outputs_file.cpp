#include "run/train/outputs_file.h"

#include "base/overwriting.h"
#include "data/shards/shard.h"

namespace convoy {
namespace {

bool holds_saved_outputs(const Path& path) try {
  std::vector<std::string> arrays = Hdf5File::open(path, path).list_arrays();
  std::erase(arrays, "features");
  return arrays == std::vector<std::string>{"classes", "label_names", "labels", "logits", "names"};
} catch (const InputError&) {
  return false;
}

}  // namespace

Outputs Outputs::of(const Engine& engine, const Graph& network, int slot, int count) {
  const StateLayout& layout = engine.layout();
  const Shape& shape = network.features();
  Outputs outputs;
  for (int position = 0; position < count; ++position) {
    const std::vector<double> logits = engine.output(slot, layout.logits, position);
    outputs.logits.insert(outputs.logits.end(), logits.begin(), logits.begin() + network.classes());
    if (!layout.features) {
      continue;
    }
    const std::vector<double> features = engine.output(slot, layout.features, position);
    for (std::int64_t i = 0; i < shape.elements(); ++i) {
      outputs.features.push_back(static_cast<float>(
          features[i % shape.rows() * layout.features.shape.c + i / shape.rows()]));
    }
  }
  return outputs;
}

Path OutputsFile::claim(const Path& path, std::span<const Path> inputs) {
  constexpr const char* kRemedy = "give --save another file, such as outputs.h5";
  Path target = claim_for_writing(path, inputs, holds_saved_outputs, kRemedy);
  if (ShardName::parse(target.filename())) {
    throw InputError("{} would be taken for a shard; {}", path.string(), kRemedy);
  }
  make_writable_folder(std::filesystem::absolute(target).parent_path(), "choose another --save");
  return target;
}

OutputsFile::OutputsFile(const Path& path, const Heading& heading, const Engine& engine,
                         const Graph& network)
    : pending_(path), file_(Hdf5File::create(pending_.temporary())), classes_(network.classes()) {
  using Dims = std::vector<std::uint64_t>;
  const std::uint64_t samples = heading.names.size();
  file_.write_strings("names", heading.names);
  file_.write("labels", DType::i32, Dims{samples}, heading.labels.data());
  file_.write_strings("label_names", heading.label_names);
  file_.write_strings("classes", heading.classes);
  file_.write("logits", DType::f32, Dims{samples, classes_}, nullptr);
  if (engine.layout().features) {
    file_.write("features", DType::f32,
                Dims{samples, static_cast<std::uint64_t>(network.features().elements())}, nullptr);
  }
}

void OutputsFile::append(const Outputs& outputs) {
  const std::uint64_t count = outputs.logits.size() / classes_;
  if (count > 0) {
    file_.write_rows("logits", rows_, count, DType::f32, outputs.logits.data());
  }
  if (!outputs.features.empty()) {
    file_.write_rows("features", rows_, count, DType::f32, outputs.features.data());
  }
  rows_ += count;
}

void OutputsFile::finish() {
  file_.close();
  pending_.publish();
}

}  // namespace convoy
