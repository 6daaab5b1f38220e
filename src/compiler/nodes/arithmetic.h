// The sum and the product of two values, either of which may be broadcast, and the layer scale.
#pragma once

#include "compiler/plan/lowering.h"

namespace convoy {

// Where the two have one shape, it can apply the coefficients of a norm or bias before each.
struct AddNode final : Operator {
  bool relu = false;  // after a rewrite

  Nature nature() const override { return {}; }
  toml::table describe() const override { return toml::table{{"type", "add"}}; }
  Shape infer(Shapes inputs) const override;
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

struct MultiplyNode final : Operator {
  Nature nature() const override { return {}; }
  toml::table describe() const override { return toml::table{{"type", "multiply"}}; }
  Shape infer(Shapes inputs) const override;
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

// A learned factor for each channel. The node's name is the parameter's, as ConvNeXt's gamma.
struct LayerScaleNode final : Operator {
  double initial = 1;

  Nature nature() const override {
    return {.follows = Nature::Follows::always, .by_channel = true};
  }
  toml::table describe() const override { return toml::table{{"type", "layer_scale"}}; }
  std::vector<Parameter> parameters(Shapes inputs) const override;
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

}  // namespace convoy
