// Group norm, and layer norm over each pixel's channels.
#pragma once

#include "compiler/plan/lowering.h"

namespace convoy {

struct GroupNormNode final : Operator {
  int groups = 0;  // none for a layer norm
  double epsilon = 0;
  double initial = 1;
  bool fused = false;  // after a rewrite, a layer norm is one pass each way and can apply a bias

  Nature nature() const override { return {.follows = Nature::Follows::a_filter}; }
  toml::table describe() const override {
    return toml::table{
        {"type", groups > 0 ? "group_norm" : "layer_norm"}, {"groups", groups}, {"eps", epsilon}};
  }
  Shape infer(Shapes inputs) const override;
  std::vector<Parameter> parameters(Shapes inputs) const override;
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

}  // namespace convoy
