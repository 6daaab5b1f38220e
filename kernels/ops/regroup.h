// Moves a sample's elements between its channels, rows and columns, as einops does.
#pragma once

#include "kernels/ops/operand.h"

namespace convoy {

enum class Along : std::uint8_t { nothing, channels, rows, columns };

// An axis is the product of its factors. Each has a place in x, in y, or in both.
struct Factor {
  struct Place {
    Along along = Along::nothing;
    int step = 1;  // the product of the later factors of that axis
  };
  int size = 1;
  Place from, to;
};

// A factor that y lacks is summed over, and one that x lacks repeats it. So the gradient is the
// same operation, with the places swapped.
struct Regroup {
  static constexpr const char* kName = "Regroup";
  static constexpr int kMostFactors = 8;
  Tensor x, y;
  std::array<Factor, kMostFactors> factors;
  auto operands() { return std::array{reads(x), yields(y)}; }
};

}  // namespace convoy

// An element's place in a sample of x is the sum of an offset for each of y's axes, and one for the
// term of the sum.
namespace convoy::kernels {

CONVOY_HOST_DEVICE inline int stride_of(const Factor::Place& place, const Shape& shape) {
  return place.along == Along::nothing    ? 0
         : place.along == Along::channels ? place.step
         : place.along == Along::columns  ? place.step * shape.c
                                          : place.step * shape.c * shape.w;
}

// Along nothing, `at` counts the terms.
CONVOY_HOST_DEVICE inline int source_offset(const Regroup& op, Along along, int at) {
  int offset = 0;
  for (const Factor& factor : op.factors) {
    if (factor.size > 1 && factor.to.along == along) {
      const int index = (along == Along::nothing ? at : at / factor.to.step) % factor.size;
      offset += index * stride_of(factor.from, op.x.shape);
      at = along == Along::nothing ? at / factor.size : at;
    }
  }
  return offset;
}

CONVOY_HOST_DEVICE inline int count_terms(const Regroup& op) {
  int terms = 1;
  for (const Factor& factor : op.factors) {
    terms *= factor.to.along == Along::nothing ? factor.size : 1;
  }
  return terms;
}

}  // namespace convoy::kernels
