// Dropout, drop path and a constant factor.
#pragma once

#include "compiler/graph/operator.h"

namespace convoy {

// In training it zeroes at random, and scales up what it keeps.
struct DropoutNode final : Operator {
  DropoutNode(double probability, bool whole_samples)
      : probability(probability), whole_samples(whole_samples) {}

  double probability;
  bool whole_samples;  // drop path

  Nature nature() const override { return {.by_channel = true, .drops = true}; }
  toml::table describe() const override {
    return toml::table{{"type", whole_samples ? "drop_path" : "dropout"}, {"p", probability}};
  }
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;
};

}  // namespace convoy
