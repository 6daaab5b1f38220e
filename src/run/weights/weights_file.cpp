#include "run/weights/weights_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "compiler/model/description.h"
#include "run/checkpoint/checkpoint.h"
#include "run/weights/foreign_weights.h"
#include "run/weights/torch_file.h"

namespace convoy {
namespace {

ByteSpan as_unsigned(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
}

WeightsFile read_own(const WeightsSource& source, WeightsContents contents,
                     const ModelSpec& chosen) {
  const Metadata& metadata = contents.metadata;
  WeightsFile file;
  file.path = source.path;
  file.tensors = std::move(contents.tensors);
  if (is_checkpoint(metadata)) {
    file.tensors.clear();
    file.tensors = parse_checkpoint(source.bytes, source.path).model();
  }
  file.card = ModelCard::from_metadata(metadata);
  file.step = metadata.contains("step") ? metadata.at("step") : "";
  if (!chosen.name.empty() && !is_model_file(chosen.name) && chosen.name != file.model().name) {
    require_tensors_of(chosen.name, file);
    // Tensors do not show activations, strides or pools.
    if (const std::string& own = file.model().description;
        !own.empty() && !same_description(own, model_text(chosen.name))) {
      throw InputError(
          "{} is for the model file {}, and not for {}; leave out --model, or give a model file, "
          "which takes any weights that have its names",
          source.path.string(), printable(file.model().name), chosen.name);
    }
  }
  if (!chosen.name.empty()) {
    file.card.model = chosen;
  }
  return file;
}

}  // namespace

WeightsContents WeightsContents::parse(std::span<const std::byte> bytes, const Path& path) try {
  if (as_text(bytes).starts_with("version https://git-lfs")) {
    throw NotWeights("it only points to a file in Git LFS; fetch that with `git lfs pull`");
  }
  WeightsContents contents;
  if (is_from_torch_save(as_unsigned(bytes))) {
    TorchFile file = parse_torch_file(as_unsigned(bytes));
    contents = {std::move(file.tensors), {}, std::move(file.note), std::move(file.config)};
  } else {
    contents.metadata = parse_metadata(bytes);
    contents.tensors = parse_tensors(bytes);
  }
  return contents;
} catch (const NotWeights& error) {
  throw InputError("cannot use {}: {}", path.string(), error.what());
}

WeightsFile WeightsFile::parse(const WeightsSource& source, const ModelSpec& chosen) try {
  WeightsContents contents = WeightsContents::parse(source.bytes, source.path);
  if (contents.metadata.contains("convoy_format")) {
    return read_own(source, std::move(contents), chosen);
  }
  return read_foreign(source, std::move(contents), chosen);
} catch (const Damage& damage) {
  throw InputError(
      "cannot use the weights in {}: {}; give a whole safetensors file, or one from torch.save",
      source.path.string(), damage.what());
}

Graph WeightsFile::network() const {
  const Shape& image = card.transform.image;
  auto outputs = static_cast<int>(card.classes.size());
  if (outputs == 0) {
    const Graph open = build_network(model(), image, kAnyClasses);
    outputs = card.captured && open.classes() > 1 ? open.classes()
                                                  : count_outputs(parameters_of(open), tensors);
  }
  Graph network = build_network(model(), image, outputs > 0 ? outputs : kAnyClasses);
  std::set<std::string> spare(outside.begin(), outside.end());
  std::set<std::string> expected;
  for (const Parameter& parameter : parameters_of(network)) {
    const auto found = tensors.find(parameter.name);
    if (found == tensors.end() && parameter.classifies) {
      throw InputError(
          "{} has no {}, the classifier of {}; train one, with these weights as --init",
          path.string(), parameter.name, network.name());
    }
    if (found == tensors.end() || found->second.dims != parameter.dims) {
      throw InputError(
          "{} has no {} of shape [{}], which {} needs for {} images; check --model and "
          "--image-size",
          path.string(), parameter.name, fmt::join(parameter.dims, ", "), network.name(),
          describe_map(image));
    }
    expected.insert(parameter.name);
    expected.insert(parameter.aliases.begin(), parameter.aliases.end());
  }
  for (const auto& [name, tensor] : tensors) {
    if (!expected.contains(name) && !name.ends_with(".num_batches_tracked")) {
      spare.insert(name);
    }
  }
  if (!spare.empty()) {
    const std::string& name = *spare.begin();
    const bool is_left_out = name.ends_with(".bias") && is_model_file(model().name) &&
                             expected.contains(name.substr(0, name.rfind('.')) + ".weight");
    throw InputError("{} has {} tensor(s) that {} has no place for, such as {}; check --model{}",
                     path.string(), spare.size(), network.name(), printable(name),
                     is_left_out ? R"(, where a bias before a norm needs bias = "always")" : "");
  }
  return network;
}

}  // namespace convoy
