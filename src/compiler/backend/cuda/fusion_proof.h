// Finds whether a fused convolution with statistics computes what its two parts do, and sooner.
#pragma once

#include "compiler/backend/cuda/engine_search.h"

namespace convoy::cuda {

// `apart` makes the two parts for the search's testbed, from an engine that has been proved.
// Unless it `must_win`, a fusion that is right is taken however slow.
Decision decide_fusion(EngineSearch& search, const std::function<Kernel(const Testbed&)>& apart,
                       bool must_win);

}  // namespace convoy::cuda
