// Lowers a network's forward pass to operations, noting what backward will need.
#pragma once

#include <variant>
#include <vector>

#include "plan/program.h"
#include "plan/state_layout.h"

namespace convoy {

// What a layer's forward pass left behind. Tensors that the layer has no use for are absent.
struct LayerTrace {
  Layer layer;
  ConvGeometry geometry;
  Tensor input;
  Affine affine;  // the convolution's output, with the norm or bias still to be applied
  Tensor mean, inv_std;
  Tensor mask, winners;
};

struct ResidualTrace {
  std::vector<LayerTrace> body;  // the last holds the mask of the block's ReLU
  std::optional<LayerTrace> shortcut;
};

struct AvgPoolTrace {
  Shape input;
};

using BlockTrace = std::variant<LayerTrace, ResidualTrace, AvgPoolTrace>;

struct ForwardTrace {
  std::vector<BlockTrace> blocks;
  Tensor logits;
};

enum class Mode : std::uint8_t { training, evaluation };

ForwardTrace lower_forward(const Network& network, const StepConfig& config,
                           const StateLayout& state, Mode mode, Program& program);

}  // namespace convoy
