// What a failed call of the CUDA runtime throws.
#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

#include "base/blames_node.h"

namespace convoy::kernels::cuda {

class CudaError : public std::runtime_error, public BlamesNode {
 public:
  CudaError(cudaError_t status, const char* call)
      : std::runtime_error(std::string(call) + " failed: " + cudaGetErrorString(status) + " (" +
                           cudaGetErrorName(status) + "); " + remedy_for(status)),
        status_(status) {}

  cudaError_t status() const { return status_; }

 private:
  static const char* remedy_for(cudaError_t status) {
    if (status == cudaErrorUnsupportedPtxVersion || status == cudaErrorNoKernelImageForDevice ||
        status == cudaErrorJitCompilerNotFound) {
      return "this Convoy has no machine code for the GPU, and the driver cannot compile its PTX; "
             "update the driver, or build with -DCMAKE_CUDA_ARCHITECTURES naming this GPU";
    }
    return "check the GPU with nvidia-smi";
  }

  cudaError_t status_;
};

inline void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) {
    throw CudaError(status, call);
  }
}

}  // namespace convoy::kernels::cuda
