// Activation functions. Each can apply the coefficients of a norm or bias before it.
#pragma once

#include "compiler/plan/lowering.h"

namespace convoy {

// Backward needs only a bit for each element.
struct ReluNode final : Operator {
  Nature nature() const override {
    return {.follows = Nature::Follows::always, .by_channel = true};
  }
  toml::table describe() const override { return toml::table{{"type", "relu"}}; }
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

// Backward needs the input.
struct ActivationNode final : Operator {
  Activation activation;
  bool deferred = false;  // after a rewrite, the convolution behind it applies it

  Nature nature() const override {
    return {.follows = Nature::Follows::always, .by_channel = true};
  }
  toml::table describe() const override;
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

// Finishes the gradient of the node's first input, once that of any norm's gamma and beta is there.
void give_through_activation(Lowering& step, ActivateGrad op);

}  // namespace convoy
