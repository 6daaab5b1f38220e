#include "compiler/model/parameters.h"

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

void add_parameters(const Layer& layer, ConvInit conv_init, std::vector<Parameter>& all) {
  const auto add = [&](const std::string& name, Role role, Distribution initial) {
    all.push_back({name, role, {.c = layer.channels}, {layer.channels}, initial});
  };
  if (layer.convolves()) {
    const Shape filter{layer.channels, layer.window.height, layer.window.width,
                       layer.input_channels / layer.groups};
    const std::int64_t fan_in = filter.elements() / filter.n;
    const Distribution module_default{Kind::uniform, 1 / std::sqrt(static_cast<double>(fan_in))};
    Parameter weight{layer.name + ".weight",
                     Role::filter,
                     filter,
                     {filter.n, filter.c, filter.h, filter.w},
                     module_default};
    weight.grouped = layer.groups > 1;
    if (layer.linear) {
      weight.dims = {filter.n, fan_in};
    } else if (conv_init == ConvInit::kaiming_fan_out) {
      weight.initial = {Kind::normal, std::sqrt(2 / static_cast<double>(filter.rows()))};
    }
    all.push_back(weight);
    if (layer.has_bias()) {
      add(layer.name + ".bias", Role::vector, module_default);
    }
  }
  if (!layer.norm.empty()) {
    add(layer.norm + ".weight", Role::vector, {Kind::constant, 1});
    add(layer.norm + ".bias", Role::vector, {Kind::constant, 0});
    add(layer.norm + ".running_mean", Role::statistic, {Kind::constant, 0});
    add(layer.norm + ".running_var", Role::statistic, {Kind::constant, 1});
  }
}

}  // namespace

std::vector<Parameter> parameters_of(const Network& network) {
  std::vector<Parameter> all;
  for (std::size_t i = 0; i < network.blocks().size(); ++i) {
    const std::size_t first = all.size();
    for (const Layer& layer : layers_of(network.blocks()[i])) {
      add_parameters(layer, network.conv_init(), all);
    }
    // A ReLU behind a norm of zero would pass no gradient, ever.
    const auto* residual = std::get_if<Residual>(&network.blocks()[i]);
    const bool has_last_norm = residual != nullptr && residual->body.back().ends_in_norm();
    for (Parameter& parameter : std::span(all).subspan(first)) {
      parameter.frozen = i < network.frozen_blocks();
      parameter.classifies = i == network.classifier();
      parameter.ends_branch =
          has_last_norm && parameter.name == residual->body.back().norm + ".weight";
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

NamedTensors initial_weights(const Network& network, std::uint64_t seed, bool zero_gamma) {
  NamedTensors weights;
  std::uint64_t stream = 0;
  for (const Parameter& parameter : parameters_of(network)) {
    HostTensor& tensor = weights[parameter.name] = HostTensor::zeros(DType::f32, parameter.dims);
    draw(zero_gamma && parameter.ends_branch ? Distribution{} : parameter.initial,
         {seed, kernels::Purpose::initialise, stream++}, tensor.as<float>());
  }
  return weights;
}

}  // namespace convoy
