#include "compiler/graph/parameters.h"

#include <algorithm>
#include <cmath>
#include <numbers>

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

}  // namespace

std::vector<Parameter> parameters_of(const Graph& network) {
  std::vector<Parameter> all;
  const int classifier = network.classifier();
  const int top = network[classifier].depth;
  const bool bare_image = network.takes_bare_image();
  for (int i = 0; i < network.size(); ++i) {
    const Node& node = network[i];
    for (Parameter& parameter : network.parameters(node)) {
      parameter.ends_branch = node.ends_branch && parameter.name == ".weight";
      parameter.name.insert(0, node.name);
      parameter.takes_bare_image = bare_image && node.inputs.front() == 0;
      parameter.is_stem = parameter.dims.size() == 4 && parameter.groups == 1 &&
                          network.has_channels_of_image(node.inputs.front());
      parameter.frozen = i < network.first_trained();
      parameter.classifies = i >= classifier;
      parameter.layers_above = std::max(top - node.depth, 0);
      all.push_back(std::move(parameter));
    }
  }
  return all;
}

std::int64_t count_parameters(const Graph& network) {
  std::int64_t count = 0;
  for (const Parameter& parameter : parameters_of(network)) {
    count += parameter.role == Role::statistic ? 0 : parameter.shape.elements();
  }
  return count;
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
  if (const Parameter last = parameters_of(network).back();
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
