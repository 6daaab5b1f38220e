// A 1x1 convolution with what follows it folded in, so that its own output is never stored. Only
// fold-rewrite makes these nodes, and only for training. A second input is added to the result.
#pragma once

#include "compiler/nodes/affine.h"
#include "compiler/nodes/convolution.h"

namespace convoy {

struct FoldedNode : FusedOperator {
  ConvNode conv;
  std::string filter_name;

  Nature nature() const final { return conv.nature(); }
  // These stand for all that it trains, which keep the names of the nodes that it replaces.
  std::vector<Parameter> parameters(Shapes inputs) const final { return conv.parameters(inputs); }
};

// relu?(norm(conv(relu?(x))) + y?), where x may have coefficients to apply before a ReLU.
struct FoldedNormNode final : FoldedNode {
  BatchNormNode norm;
  std::string norm_name;
  bool relu_before = false;
  bool relu_after = false;

  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

// (conv(x) + bias) * scale? + y?
struct FoldedScaleNode final : FoldedNode {
  std::string bias_name;
  std::string scale_name;  // empty without one

  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

}  // namespace convoy
