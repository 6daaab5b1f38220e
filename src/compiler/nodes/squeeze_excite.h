// The two ends of a squeeze-excite gate, after a rewrite. Each works out the activation before the
// gate for itself, with the coefficients of any norm or bias, so that is never stored.
#pragma once

#include "compiler/plan/lowering.h"

namespace convoy {

// The mean of f(z) over the map. Its gradient rule is that of both ends' f(z).
struct SqueezeNode final : FusedOperator {
  Activation activation;

  explicit SqueezeNode(const Activation& activation) : activation(activation) {}
  Nature nature() const override { return {}; }
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

// f(z) times the gate. It takes z, the gate and the SqueezeNode, and nothing else takes z.
struct ExciteNode final : FusedOperator {
  Activation activation;

  explicit ExciteNode(const Activation& activation) : activation(activation) {}
  Nature nature() const override { return {}; }
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

}  // namespace convoy
