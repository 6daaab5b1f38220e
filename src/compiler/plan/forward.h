// Lowers a network's forward pass to operations, noting what backward will need.
#pragma once

#include <variant>
#include <vector>

#include "compiler/plan/program.h"
#include "compiler/plan/state_layout.h"

namespace convoy {

// What a layer's forward pass left behind. Tensors that the layer has no use for are absent.
struct LayerTrace {
  Layer layer;
  ConvGeometry geometry;
  Tensor input;
  Affine affine;  // the convolution's output, with the norm or bias still to be applied
  Tensor mean, inv_std;
  Tensor mask, winners;
  Shape averaged;  // the average pool's input
  Tensor kept;     // dropout's mask

  // What the values that dropout keeps are multiplied by, and their gradients too.
  double scale() const { return layer.factor / (kept ? 1 - layer.dropout : 1); }
};

struct ResidualTrace {
  std::vector<LayerTrace> body;
  std::optional<LayerTrace> shortcut;
  Tensor mask;  // of the block's ReLU
};

struct BlockTrace {
  std::variant<LayerTrace, ResidualTrace> parts;
  std::size_t begin = 0;  // its instructions
  std::size_t end = 0;
};

struct ForwardTrace {
  std::vector<BlockTrace> blocks;  // those that train
  Tensor features;
  Tensor logits;
};

enum class Mode : std::uint8_t { training, evaluation };

// One micro-batch on its way through a program.
struct Pass {
  const StepConfig& config;
  const StateLayout& state;
  MicroBatch micro;
  Program& program;

  // How many values of each channel a norm of this map takes its statistics from.
  std::int64_t normalised_count(const Shape& map) const {
    return std::int64_t{state.norm_sums ? micro.global_count : micro.count} * map.h * map.w;
  }
};

ForwardTrace lower_forward(const Network& network, const Pass& pass, Mode mode);

}  // namespace convoy
