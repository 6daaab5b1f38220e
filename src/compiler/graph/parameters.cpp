#include "compiler/graph/parameters.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/side_by_side.h"
#include "kernels/common/random.h"

namespace convoy {
namespace {

using Kind = Distribution::Kind;

void draw(const Distribution& from, const kernels::Random& random, std::span<float> values) {
  const auto scale = static_cast<float>(from.scale);
  switch (from.kind) {
    case Kind::constant:
      std::ranges::fill(values, scale);
      break;
    case Kind::uniform:
      for (std::size_t i = 0; i < values.size(); ++i) {
        values[i] = scale * (2 * random.uniform(i) - 1);
      }
      break;
    case Kind::normal:  // Box and Muller's transform gives two at a time
      for (std::size_t i = 0; i < values.size(); i += 2) {
        const float radius = scale * std::sqrt(-2 * std::log(random.uniform(i)));
        const float angle = 2 * std::numbers::pi_v<float> * random.uniform(i + 1);
        values[std::min(i + 1, values.size() - 1)] = radius * std::sin(angle);
        values[i] = radius * std::cos(angle);
      }
      break;
  }
}

std::int64_t product_of(const std::vector<std::int64_t>& dims) {
  return std::reduce(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies());
}

std::string counter_of(const std::string& statistic) {
  return statistic.substr(0, statistic.rfind('.') + 1) + "num_batches_tracked";
}

void heed(const TensorNote& note, Parameter& parameter) {
  const std::int64_t count = parameter.shape.elements();
  if ((note.dims && product_of(*note.dims) != count) ||
      (note.values.size() > 1 && std::ssize(note.values) != count)) {
    throw InputError("[tensors] gives {} another number of elements than its layer's {}; mend that",
                     parameter.name, count);
  }
  if (note.unused || (parameter.role == Role::statistic && !note.trains())) {
    throw InputError(
        "a layer uses {}{}; leave that out of [tensors]", parameter.name,
        note.unused ? ", so it is not unused" : " as a running statistic, which changes");
  }
  parameter.name = note.name;
  parameter.dims = note.dims.value_or(parameter.dims);
  parameter.aliases = note.aliases;
  parameter.values = note.values;
  parameter.is_fixed = !note.trains();
  parameter.frozen = parameter.frozen || parameter.is_fixed;
}

// It is frozen if its first use is.
void share(Parameter& first, const Parameter& again) {
  if (first.role != again.role || first.role == Role::statistic || first.shape != again.shape ||
      first.groups != again.groups || first.takes_bare_image != again.takes_bare_image ||
      first.is_fixed != again.is_fixed) {
    throw InputError(
        "{} and {} are one tensor, which only like layers can share, and never running statistics; "
        "give each its own",
        first.uses.front(), again.uses.front());
  }
  first.uses.push_back(again.uses.front());
}

void require_distinct_names(const std::vector<Parameter>& all) {
  std::set<std::string> used;
  std::set<std::string> saved;
  const auto claim = [](std::set<std::string>& taken, const std::string& name) {
    if (!taken.insert(name).second) {
      throw InputError(
          "two tensors are called {}; rename one, and if they are to be one tensor, give it the "
          "other's `name` in [tensors]",
          name);
    }
  };
  for (const Parameter& parameter : all) {
    for (const std::string& use : parameter.uses) {
      claim(used, use);
    }
    std::vector<std::string> names = parameter.aliases;
    names.push_back(parameter.name);
    for (const std::string& name : names) {
      claim(saved, name);
      if (parameter.role == Role::statistic && parameter.uses.front().ends_with(".running_mean")) {
        claim(saved, counter_of(name));
      }
    }
  }
}

std::vector<Parameter> with_notes(const std::vector<Parameter>& uses, TensorNotes notes) {
  std::vector<Parameter> all;
  std::map<std::string, std::size_t> places;
  for (Parameter parameter : uses) {
    if (const auto note = notes.extract(parameter.name)) {
      heed(note.mapped(), parameter);
    }
    if (const auto [place, is_new] = places.try_emplace(parameter.name, all.size()); is_new) {
      all.push_back(std::move(parameter));
    } else {
      share(all[place->second], parameter);
    }
  }
  for (const auto& [key, note] : notes) {
    if (!note.unused || !note.dims || places.contains(note.name)) {
      throw InputError(
          "[tensors] has {}, which is no layer's; correct the name, or give unused = true and a "
          "shape",
          key);
    }
    all.push_back({.name = note.name,
                   .shape = {.c = static_cast<int>(product_of(*note.dims))},
                   .dims = *note.dims,
                   .frozen = true,
                   .aliases = note.aliases});
  }
  require_distinct_names(all);
  return all;
}

}  // namespace

std::vector<Parameter> parameters_of(const Graph& network) {
  std::vector<Parameter> all = tensors_of(network);
  std::erase_if(all, [](const Parameter& parameter) { return !parameter.values.empty(); });
  return all;
}

std::vector<Parameter> tensors_of(const Graph& network) {
  std::vector<Parameter> all;
  const int classifier = network.classifier();
  const int top = network[classifier].depth;
  const bool bare_image = network.takes_bare_image();
  for (int i = 0; i < network.size(); ++i) {
    const Node& node = network[i];
    for (Parameter& parameter : network.parameters(node)) {
      parameter.ends_branch = node.ends_branch && parameter.name == ".weight";
      parameter.name.insert(0, node.name);
      parameter.uses = {parameter.name};
      parameter.takes_bare_image = bare_image && node.inputs == std::vector{0};
      parameter.is_stem = parameter.role == Role::filter && parameter.dims.size() == 4 &&
                          parameter.groups == 1 &&
                          network.has_channels_of_image(node.inputs.front());
      parameter.frozen = i < network.first_trained();
      parameter.classifies = i >= classifier && !node.inputs.empty();
      parameter.layers_above = std::max(top - node.depth, 0);
      all.push_back(std::move(parameter));
    }
  }
  return with_notes(all, network.notes());
}

bool has_something_to_train(const Graph& network) {
  return std::ranges::any_of(tensors_of(network), [](const Parameter& own) {
    return !own.frozen && own.role != Role::statistic;
  });
}

std::int64_t count_parameters(const Graph& network) {
  std::int64_t count = 0;
  for (const Parameter& parameter : parameters_of(network)) {
    count += parameter.role == Role::statistic || parameter.uses.empty()
                 ? 0
                 : parameter.shape.elements();
  }
  return count;
}

void add_to_state_dict(const Parameter& parameter, HostTensor tensor, std::int64_t batches,
                       NamedTensors& state_dict) {
  const auto add = [&](const std::string& name, HostTensor own) {
    state_dict[name] = std::move(own);
    if (parameter.role == Role::statistic) {
      HostTensor& tracked = state_dict[counter_of(name)];
      tracked = HostTensor::zeros(DType::i64, {});
      tracked.as<std::int64_t>()[0] = batches;
    }
  };
  for (const std::string& alias : parameter.aliases) {
    add(alias, tensor);
  }
  add(parameter.name, std::move(tensor));
}

NamedTensors initial_weights(const Graph& network, std::uint64_t seed, bool zero_gamma) {
  constexpr std::int64_t kDrawsForAThread = 1 << 21;
  const std::vector<Parameter> all = parameters_of(network);
  std::vector<HostTensor> tensors(all.size());
  const auto threads = std::min<std::size_t>(1 + count_parameters(network) / kDrawsForAThread, 8);
  side_by_side(all.size(), threads, [&](std::size_t i) {
    tensors[i] = HostTensor::zeros(DType::f32, all[i].dims);
    draw(zero_gamma && all[i].ends_branch ? Distribution{} : all[i].initial,
         {seed, kernels::Purpose::initialise, i}, tensors[i].as<float>());
  });
  NamedTensors weights;
  for (std::size_t i = 0; i < all.size(); ++i) {
    weights[all[i].name] = std::move(tensors[i]);
  }
  return weights;
}

void start_outputs_at_chance(const Graph& network, NamedTensors& weights) {
  std::vector<Parameter> all = parameters_of(network);
  std::erase_if(all, [](const Parameter& parameter) { return parameter.uses.empty(); });
  if (const Parameter& last = all.back();
      last.name.ends_with(".bias") && last.shape.elements() == network.classes()) {
    std::ranges::fill(weights.at(last.name).as<float>(),
                      -std::log(static_cast<float>(network.classes())));
  }
}

void shrink_classifier(const Graph& network, NamedTensors& weights) {
  for (const Parameter& parameter : parameters_of(network)) {
    const auto [kind, bound] = parameter.initial;
    const Shape& shape = parameter.shape;
    const double usual = 1 / std::sqrt(1.0 * shape.h * shape.w * shape.c);
    if (parameter.classifies && parameter.role == Role::filter && kind == Kind::uniform &&
        bound > 1.5 * usual) {
      for (float& weight : weights.at(parameter.name).as<float>()) {
        weight *= static_cast<float>(usual / bound);
      }
    }
  }
}

}  // namespace convoy
