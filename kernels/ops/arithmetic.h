// Sums and products of tensors, with broadcasting, and the sums that undo a broadcast.
#pragma once

#include "kernels/ops/operand.h"

namespace convoy {

struct Add {
  static constexpr const char* kName = "Add";
  Tensor a, b, y;
  auto operands() { return std::array{reads(a), reads(b), yields(y)}; }
  CONVOY_ELEMENTWISE static float map(float a, float b) { return a + b; }
};

struct Multiply {
  static constexpr const char* kName = "Multiply";
  Tensor a, b, y;
  auto operands() { return std::array{reads(a), reads(b), yields(y)}; }
  CONVOY_ELEMENTWISE static float map(float a, float b) { return a * b; }
};

// Sums a * b, or a alone, down to the shape of `sums`.
struct SumProducts {
  static constexpr const char* kName = "SumProducts";
  Tensor a, b, sums;
  auto operands() { return std::array{reads(a), reads(b, 1), writes(sums)}; }
  CONVOY_ELEMENTWISE static Terms<1> terms(float a, float b) { return {a * b}; }
};

// Averages x down to the shape of `mean`.
struct Mean {
  static constexpr const char* kName = "Mean";
  Tensor x, mean;
  int span = 1;
  auto operands() { return std::array{reads(x), writes(mean)}; }
  CONVOY_ELEMENTWISE static Terms<1> terms(float x) { return {x}; }
  CONVOY_ELEMENTWISE static float finish(float sum, float count) { return sum / count; }
};

}  // namespace convoy
