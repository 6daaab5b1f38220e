// A cuDNN plan as a kernel.
#pragma once

#include <cuda_runtime_api.h>

#include "compiler/backend/cuda/cudnn_plans.h"
#include "compiler/runtime/backend.h"

namespace convoy::cuda {

// For a plan with statistics, `sums` gets them as from BnStats. `stream` is the handle's.
Kernel cudnn_kernel(const Descriptor& plan, std::size_t workspace, const ConvProblem& problem,
                    const Tensor& sums, cudnnHandle_t handle, cudaStream_t stream);

}  // namespace convoy::cuda
