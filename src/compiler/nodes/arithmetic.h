// The sum and the product of two values. Either may be broadcast.
#pragma once

#include "compiler/plan/lowering.h"

namespace convoy {

// Where the two have one shape, it can apply the coefficients of a norm or bias before each.
struct AddNode final : Operator {
  bool relu = false;  // after a rewrite

  Nature nature() const override { return {}; }
  Shape infer(Shapes inputs) const override;
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

struct MultiplyNode final : Operator {
  Nature nature() const override { return {}; }
  Shape infer(Shapes inputs) const override;
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

}  // namespace convoy
