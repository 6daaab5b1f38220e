// What an operation costs, counted from its shapes.
#pragma once

#include "compiler/plan/ops.h"

namespace convoy {

struct Cost {
  double flops = 0;       // of direct convolution, a multiply-add being two; zero for all else
  std::size_t bytes = 0;  // moved if every operand passes through memory once each way
  int launches = 1;       // of GPU kernels; cuDNN may take more than one for a convolution
};

Cost cost_of(const Op& op);

}  // namespace convoy
