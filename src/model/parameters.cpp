#include "model/parameters.h"

#include <algorithm>
#include <cmath>
#include <numbers>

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

std::vector<Parameter> parameters_of(const Network& network) {
  std::vector<Parameter> all;
  for (const Layer& layer : network.layers()) {
    const Shape filter{layer.channels, layer.window.height, layer.window.width,
                       layer.input_channels};
    const std::int64_t fan_in = filter.elements() / filter.n;
    const Distribution module_default{Kind::uniform, 1 / std::sqrt(static_cast<double>(fan_in))};
    Parameter weight{layer.name + ".weight",
                     Role::filter,
                     filter,
                     {filter.n, filter.c, filter.h, filter.w},
                     module_default};
    if (layer.linear) {
      weight.dims = {filter.n, fan_in};
    } else if (network.conv_init() == ConvInit::kaiming_fan_out) {
      weight.initial = {Kind::normal, std::sqrt(2 / static_cast<double>(filter.rows()))};
    }
    all.push_back(weight);

    const auto add = [&](const std::string& name, Role role, Distribution initial) {
      all.push_back({name, role, {.c = layer.channels}, {layer.channels}, initial});
    };
    if (layer.norm.empty()) {
      add(layer.name + ".bias", Role::vector, module_default);
    } else {
      add(layer.norm + ".weight", Role::vector, {Kind::constant, 1});
      add(layer.norm + ".bias", Role::vector, {Kind::constant, 0});
      add(layer.norm + ".running_mean", Role::statistic, {Kind::constant, 0});
      add(layer.norm + ".running_var", Role::statistic, {Kind::constant, 1});
    }
  }
  return all;
}

std::int64_t count_parameters(const Network& network) {
  std::int64_t count = 0;
  for (const Parameter& parameter : parameters_of(network)) {
    count += parameter.role == Role::statistic ? 0 : parameter.shape.elements();
  }
  return count;
}

NamedTensors initial_weights(const Network& network, std::uint64_t seed) {
  NamedTensors weights;
  std::uint64_t stream = 0;
  for (const Parameter& parameter : parameters_of(network)) {
    HostTensor& tensor = weights[parameter.name] = HostTensor::zeros(DType::f32, parameter.dims);
    draw(parameter.initial, {seed, kernels::Purpose::initialise, stream++}, tensor.as<float>());
  }
  return weights;
}

}  // namespace convoy
