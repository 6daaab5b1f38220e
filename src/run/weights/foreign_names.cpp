#include "run/weights/foreign_names.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace convoy {
namespace {

// As in resnet.encoder.stages.0.layers.1.layer.0.convolution.weight. A prefix stays.
std::string from_transformers(const std::string& name) {
  std::size_t start = std::string::npos;
  for (const char* mark : {"embedder.embedder.", "encoder.stages.", "classifier.1."}) {
    start = std::min(start, name.find(mark));
  }
  if (start == std::string::npos) {
    return name;
  }
  constexpr std::string_view kBase = "resnet.";
  std::string prefix = name.substr(0, start);
  prefix.resize(prefix.size() - (prefix.ends_with(kBase) ? kBase.size() : 0));
  const std::vector<std::string> parts = split(name.substr(start), ".");
  const bool convolves = parts[parts.size() - 2] == "convolution";
  const char* kind = convolves ? "conv" : "bn";
  if (parts[0] == "classifier") {
    return prefix + "fc." + parts.back();
  }
  if (parts[0] == "embedder") {
    return fmt::format("{}{}1.{}", prefix, kind, parts.back());
  }
  if (parts.size() < 8) {
    return name;
  }
  const auto next = [](const std::string& index) {
    return parse_number<std::uint16_t>(index).value_or(0) + 1;
  };
  return fmt::format("{}layer{}.{}.{}.{}", prefix, next(parts[2]), parts[4],
                     parts[5] == "shortcut" ? fmt::format("downsample.{}", convolves ? 0 : 1)
                                            : fmt::format("{}{}", kind, next(parts[6])),
                     parts.back());
}

// What stands before `name` in the tensors' names.
std::vector<std::string> prefixes_before(const std::string& name, const NamedTensors& tensors) {
  constexpr std::size_t kMostPrefixes = 256;
  const std::string ending = "." + name;
  std::vector<std::string> prefixes;
  for (const auto& [own, tensor] : tensors) {
    if (own.ends_with(ending) && prefixes.size() < kMostPrefixes) {
      prefixes.push_back(own.substr(0, own.size() - name.size()));
    }
  }
  return prefixes;
}

// These leave the outputs as they are.
bool is_for_training(const std::string& name) {
  const std::string owner = lower_case(name.substr(0, name.find('.')));
  return name.ends_with("n_averaged") || name.ends_with(".num_batches_tracked") ||
         std::ranges::any_of(
             std::array{"loss", "criterion", "metric", "class_weight"},
             [&](const char* word) { return owner.find(word) != std::string::npos; });
}

}  // namespace

NamedTensors under_torchvision_names(NamedTensors tensors) {
  const bool is_from_transformers = std::ranges::any_of(tensors, [](const auto& entry) {
    return entry.first.ends_with("embedder.embedder.convolution.weight");
  });
  NamedTensors renamed;
  for (auto& [name, tensor] : tensors) {
    std::string_view rest = name;
    while (rest.starts_with("module.") || rest.starts_with("_orig_mod.")) {
      rest.remove_prefix(rest.find('.') + 1);
    }
    // torch.compile may also have wrapped a part of the model.
    std::vector<std::string> parts = split(rest, ".");
    std::erase(parts, "_orig_mod");
    const std::string plain = join(parts, ".");
    if (plain != "n_averaged" &&
        !renamed.emplace(is_from_transformers ? from_transformers(plain) : plain, std::move(tensor))
             .second) {
      throw Damage("it has {} twice, under different prefixes", printable(plain));
    }
  }
  return renamed;
}

bool names_an_average(const std::string& path) {
  return std::ranges::count(split(lower_case(path), "._-"), "ema") > 0;
}

NetworkPlace NetworkPlace::of(const std::vector<Parameter>& parameters,
                              const NamedTensors& tensors) {
  const auto count_under = [&](const std::string& prefix) {
    return std::ranges::count_if(parameters, [&](const Parameter& parameter) {
      return !parameter.classifies && tensors.contains(prefix + parameter.name);
    });
  };
  // A block within a network has some of its names too, but far from all.
  const auto backbone = std::ranges::count(parameters, false, &Parameter::classifies);
  auto most = std::max(count_under(""), backbone / 3);
  std::vector<std::string> best;
  for (const std::string& prefix : prefixes_before(parameters.front().name, tensors)) {
    if (const auto count = count_under(prefix); count > most) {
      most = count;
      best = {prefix};
    } else if (count == most && !best.empty()) {
      best.push_back(prefix);
    }
  }
  NetworkPlace place;
  if (!best.empty()) {
    std::ranges::stable_partition(best, names_an_average);
    place.prefix = place.classifier_prefix = best.front();
    place.rivals.assign(best.begin() + 1, best.end());
  }
  if (const auto classifier = std::ranges::find(parameters, true, &Parameter::classifies);
      classifier != parameters.end() && !tensors.contains(place.name_of(*classifier))) {
    std::vector<std::string> places = prefixes_before(classifier->name, tensors);
    std::erase_if(places, [&](const std::string& one) { return one.starts_with(place.prefix); });
    if (tensors.contains(classifier->name)) {
      places.emplace_back();
    }
    place.classifier_prefix = places.size() == 1 ? places.front() : place.prefix;
  }
  return place;
}

std::vector<std::string> NetworkPlace::unwrap(const std::vector<Parameter>& parameters,
                                              NamedTensors& tensors) const {
  NamedTensors own;
  for (const Parameter& parameter : parameters) {
    if (auto entry = tensors.extract(name_of(parameter))) {
      own[parameter.name] = std::move(entry.mapped());
    }
  }
  std::vector<std::string> outside;
  for (auto& entry : tensors) {
    const std::string& name = entry.first;
    if (is_for_training(name) || std::ranges::any_of(rivals, [&](const std::string& one) {
          return name.starts_with(one);
        })) {
      continue;
    }
    if (name.starts_with(prefix)) {
      own[name.substr(prefix.size())] = std::move(entry.second);
    } else {
      outside.push_back(name);
    }
  }
  tensors = std::move(own);
  return outside;
}

}  // namespace convoy
