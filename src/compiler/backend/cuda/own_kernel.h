// Prepares an operation that one of our own GPU kernels carries out.
#pragma once

#include "compiler/runtime/binding.h"
#include "kernels/cuda/kernels.h"

namespace convoy::cuda {

struct OwnKernels {
  static constexpr const char* kName = "CUDA";
  cudaStream_t stream;

  void run(const auto&... args) const { kernels::cuda::run(args..., stream); }
  static auto scratch_bytes(const auto& args) -> decltype(kernels::cuda::scratch_bytes(args)) {
    return kernels::cuda::scratch_bytes(args);
  }
};

Kernel own_kernel(const auto& op, cudaStream_t stream) {
  return bind_kernel(OwnKernels{stream}, op);
}

}  // namespace convoy::cuda
