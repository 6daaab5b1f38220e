// Convolutions on the GPU, through cuDNN.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "plan/conv_problem.h"
#include "runtime/backend.h"

namespace convoy::cuda {

class Convolutions {
 public:
  // The kernels run on `stream`, and must not outlive this.
  explicit Convolutions(cudaStream_t stream);
  ~Convolutions();

  Kernel prepare(const ConvProblem& problem);

 private:
  struct Library;
  std::unique_ptr<Library> library_;
};

}  // namespace convoy::cuda
