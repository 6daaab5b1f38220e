#include "run/weights/weights_file.h"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "compiler/graph/parameters.h"
#include "run/checkpoint/checkpoint.h"
#include "run/weights/foreign_names.h"

namespace convoy {
namespace {

// A zip archive, or a bare pickle.
bool is_from_torch_save(std::span<const std::byte> file) {
  const std::string_view text = as_text(file);
  return text.starts_with("PK\3\4") || text.starts_with("\x80\2\x8a\n");
}

[[noreturn]] void refuse_pickle(const Path& path) {
  throw InputError(
      "{} is from torch.save, and Convoy reads safetensors; convert it with: python -c \"import "
      "sys, torch, safetensors.torch as s; w = torch.load(sys.argv[1], 'cpu'); "
      "w = next((w[k] for k in ('state_dict', 'model_state_dict', 'model', 'net') if k in w), w); "
      "s.save_file({{k: v.contiguous() for k, v in w.items()}}, sys.argv[2])\" "
      "{} {}",
      path.string(), shell_quoted(path),
      shell_quoted(Path(path).replace_extension(".safetensors")));
}

std::int64_t extent_of(const NamedTensors& tensors, const std::string& name, std::size_t axis) {
  const auto found = tensors.find(name);
  return found != tensors.end() && axis < found->second.dims.size() ? found->second.dims[axis] : 0;
}

// The rows of the classifier's weight. Which tensor that is does not depend on their number.
int count_classes(const ModelSpec& model, const Shape& image, const NamedTensors& tensors) {
  std::int64_t rows = 0;
  for (const Parameter& parameter : parameters_of(build_network(model, image, 1))) {
    rows = rows == 0 && parameter.classifies ? extent_of(tensors, parameter.name, 0) : rows;
  }
  return static_cast<int>(std::clamp<std::int64_t>(rows, 1, kMostClasses));
}

// The built-in model with the most parameters of those whose convolutions are all in the file.
std::string recognise(const NamedTensors& tensors, const Shape& image) {
  std::string best;
  std::size_t most = 0;
  for (const std::string& name : model_names()) {
    const std::vector<Parameter> parameters =
        parameters_of(build_model(name, {1, kUsualSize, kUsualSize, image.c}, 1));
    const auto is_there = [&](const Parameter& parameter) {
      return parameter.dims.size() < 4 || (tensors.contains(parameter.name) &&
                                           tensors.at(parameter.name).dims == parameter.dims);
    };
    if (parameters.size() > most && std::ranges::all_of(parameters, is_there)) {
      best = name;
      most = parameters.size();
    }
  }
  return best;
}

ModelCard card_of_foreign_file(const WeightsSource& source, const NamedTensors& tensors) {
  const std::int64_t inputs = extent_of(tensors, "conv1.weight", 1);
  const int channels = inputs > 0 && inputs <= kMostChannels ? static_cast<int>(inputs) : 3;
  ModelCard card = ModelCard::imagenet(channels);
  try {
    card = source.config.empty()
               ? card
               : ModelCard::from_timm_config(source.config, channels).value_or(card);
  } catch (const Damage& damage) {
    throw InputError("cannot use the config.json beside {}: {}; mend it, or move it away",
                     source.path.string(), damage.what());
  }
  card.model.name = recognise(tensors, card.transform.image);
  if (const std::string named = architecture_in(source.config);
      !named.empty() && named != card.model.name) {
    card.model.name.clear();
    card.other_architecture = named;
  }
  return card;
}

}  // namespace

WeightsSource WeightsSource::read(Path path) {
  if (is_folder(path)) {
    path /= "model.safetensors";
  }
  const Path config = path.parent_path() / "config.json";
  require_live_link(config);
  return {path, read_file(path), read_text_if_any(config)};
}

std::uint64_t WeightsSource::hash() const { return XXH3_64bits(bytes.data(), bytes.size()); }

WeightsFile WeightsFile::parse(const WeightsSource& source) {
  if (is_from_torch_save(source.bytes)) {
    refuse_pickle(source.path);
  }
  try {
    const Metadata metadata = parse_metadata(source.bytes);
    if (metadata.contains("convoy_format")) {
      return {.path = source.path,
              .tensors = is_checkpoint(metadata)
                             ? parse_checkpoint(source.bytes, source.path).model()
                             : parse_tensors(source.bytes),
              .card = ModelCard::from_metadata(metadata)};
    }
    WeightsFile file{source.path, under_torchvision_names(parse_tensors(source.bytes))};
    file.card = card_of_foreign_file(source, file.tensors);
    return file;
  } catch (const Damage& damage) {
    throw InputError("cannot use the weights in {}: {}; give a whole safetensors file",
                     source.path.string(), damage.what());
  }
}

const ModelSpec& WeightsFile::model() const {
  if (card.model.name.empty() && !card.other_architecture.empty()) {
    throw InputError(
        "the config.json beside {} says that it is for {}, and no built-in model computes that "
        "with these tensors; describe it in a file for --model",
        path.string(), printable(card.other_architecture));
  }
  if (card.model.name.empty()) {
    throw InputError("{} has no built-in model's tensors under torchvision's names; give --model",
                     path.string());
  }
  return card.model;
}

Graph WeightsFile::network() const {
  const Shape& image = card.transform.image;
  Graph network = build_network(model(), image,
                                card.classes.empty() ? count_classes(model(), image, tensors)
                                                     : static_cast<int>(card.classes.size()));
  std::size_t expected = 0;
  for (const Parameter& parameter : parameters_of(network)) {
    const auto found = tensors.find(parameter.name);
    if (found == tensors.end() || found->second.dims != parameter.dims) {
      throw InputError(
          "{} has no {} of shape [{}], which {} needs for {} images; check --model and "
          "--image-size",
          path.string(), parameter.name, fmt::join(parameter.dims, ", "), network.name(),
          describe_map(image));
    }
    ++expected;
  }
  const auto counts_batches = [](const auto& entry) {
    return entry.first.ends_with(".num_batches_tracked");
  };
  if (const std::size_t spare =
          tensors.size() - std::ranges::count_if(tensors, counts_batches) - expected;
      spare > 0) {
    throw InputError("{} has {} tensor(s) that {} has no place for; check --model", path.string(),
                     spare, network.name());
  }
  return network;
}

}  // namespace convoy
