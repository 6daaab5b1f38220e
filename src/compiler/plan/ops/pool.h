// Pooling, and its gradients.
#pragma once

#include "compiler/plan/ops/norm.h"

namespace convoy {

// y = max_pool(relu?(input)). Each u8 of `winners` is the position in the window of the first
// maximum, or kNoWinner. NaN wins, as in PyTorch.
struct MaxPool {
  static constexpr const char* kName = "MaxPool";
  Affine input;
  bool relu = false;
  Window window;
  Tensor y, winners;
  Operands operands() {
    return {reads(input.x), reads(input.scale), reads(input.shift), writes(y), writes(winners)};
  }
};

struct MaxPoolGrad {
  static constexpr const char* kName = "MaxPoolGrad";
  Tensor dy, winners, dx;
  Window window;
  Operands operands() { return {reads(dy), reads(winners), writes(dx)}; }
};

// The mean over each window, in which padding counts as zeros.
struct AvgPool {
  static constexpr const char* kName = "AvgPool";
  Tensor x, y;
  Window window;
  Operands operands() { return {reads(x), writes(y)}; }
};

struct AvgPoolGrad {
  static constexpr const char* kName = "AvgPoolGrad";
  Tensor dy, dx;
  Window window;
  Operands operands() { return {reads(dy), writes(dx)}; }
};

}  // namespace convoy
