// Convolutions by our own kernels, which take every shape and type.
#pragma once

#include "compiler/plan/conv_problem.h"
#include "compiler/runtime/backend.h"

namespace convoy {

// `sums`, if present, takes the statistics of a forward pass's output.
Kernel prepare_own_convolution(const ConvProblem& problem, const Tensor& sums);

}  // namespace convoy
