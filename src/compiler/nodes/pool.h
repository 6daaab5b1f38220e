// Max-pooling. It can apply the coefficients of a norm or bias before it, and a ReLU.
#pragma once

#include "compiler/nodes/sliding.h"

namespace convoy {

struct MaxPoolNode final : Operator {
  Sliding sliding;
  bool relu = false;  // after a rewrite

  Nature nature() const override {
    return sliding.strided({.follows = Nature::Follows::always, .by_channel = true});
  }
  toml::table describe() const override { return sliding.describe("maxpool"); }
  Shape infer(Shapes inputs) const override { return sliding.output(inputs[0], inputs[0].c); }
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

}  // namespace convoy
