// Prepares an operation that one of our own GPU kernels carries out.
#pragma once

#include "backend/kernel_args.h"
#include "base/error.h"
#include "kernels/cuda/kernels.h"

namespace convoy::cuda {

template <class Kind>
Kernel own_kernel(const Kind& op, [[maybe_unused]] cudaStream_t stream) {
  if constexpr (!HasKernel<Kind>) {
    throw Error("the CUDA back end has no kernel for {}", Kind::kName);
  } else if constexpr (requires { kernels::cuda::scratch_bytes(args_of(op, {})); }) {
    return {[=](const Launch& launch) {
              kernels::cuda::run(args_of(op, launch), launch.scratch, stream);
            },
            kernels::cuda::scratch_bytes(args_of(op, {}))};
  } else {
    return {[=](const Launch& launch) { kernels::cuda::run(args_of(op, launch), stream); }};
  }
}

}  // namespace convoy::cuda
