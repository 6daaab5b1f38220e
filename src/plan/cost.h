// What an operation costs, counted from its shapes.
#pragma once

#include "plan/ops.h"

namespace convoy {

struct Cost {
  double flops = 0;       // of direct convolution, a multiply-add being two; zero for all else
  std::size_t bytes = 0;  // moved if every operand passes through memory once each way
};

Cost cost_of(const Op& op);

}  // namespace convoy
