// The fp32 convolutions for which our kernels are faster than oneDNN's.
#pragma once

#include <optional>

#include "compiler/plan/conv_problem.h"
#include "compiler/runtime/backend.h"

namespace convoy {

// `sums`, if present, takes the statistics of a forward pass's output.
std::optional<Kernel> prepare_own_convolution(const ConvProblem& problem, const Tensor& sums);

}  // namespace convoy
