// Decides whether a fused convolution with statistics computes what its two parts do.
#pragma once

#include "backend/cuda/testbed.h"

namespace convoy::cuda {

// `op` is on the testbed, and all kernels are for it: `apart` is the trusted convolution followed
// by `statistics`, which sums the output.
bool fusion_is_right(const ConvStats& op, const Kernel& fused, const Kernel& apart,
                     const Kernel& statistics, Testbed& testbed);

}  // namespace convoy::cuda
