// Convolutions and linear layers. Their bias is a node of its own.
#pragma once

#include "compiler/graph/draft.h"
#include "compiler/nodes/sliding.h"
#include "compiler/nodes/stem.h"
#include "compiler/plan/ops.h"

namespace convoy {

struct Standardization {
  double epsilon = 0;
  std::optional<double> gain;  // the fixed factor of a learned one for each filter
};

struct ConvNode final : Operator {
  int channels = 0;
  Sliding sliding;  // a linear layer's is the whole map, or one pixel
  int groups = 1;
  bool linear = false;
  Init init = Init::pytorch;
  std::optional<Standardization> standardization;
  bool measures = false;  // after a rewrite, it also takes the sums for the batch norm behind it
  std::optional<PackedStem> packed;  // after a rewrite, it takes the image in this form

  Nature nature() const override;
  toml::table describe() const override;
  Shape infer(Shapes inputs) const override;
  std::vector<Parameter> parameters(Shapes inputs) const override;
  // Whether it gains from having this as its Prologue.
  bool can_apply(Function function, const Shape& input) const;
  // Whether it is a matrix product over all pixels, or with a stride over some.
  bool is_pointwise(const Shape& input) const;
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

}  // namespace convoy
