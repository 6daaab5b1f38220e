// Memory of its own on which to try kernels for one operation, at start-up.
#pragma once

#include <vector>

#include "backend/cuda/handles.h"
#include "runtime/backend.h"

namespace convoy::cuda {

class Testbed {
 public:
  // Points the tensors at new memory, filled at random: a GPU multiplies zeros faster. Kernels for
  // the testbed are made from the tensors as they are afterwards.
  Testbed(std::initializer_list<Tensor*> tensors, cudaStream_t stream);

  // Fills the tensor, and the scratch memory, with NaN.
  void poison(const Tensor& tensor);
  void run(const Kernel& kernel);
  std::vector<double> read(const Tensor& tensor) const;

  // For one launch within a graph, which is how it will run. Infinite if the kernel fails, or
  // cannot be captured. A kernel that is clearly slower than `bar` seconds is timed only once.
  double seconds(const Kernel& kernel, double bar);

 private:
  void fill_at_random(const Tensor& tensor);
  void finish() const;

  cudaStream_t stream_;
  std::vector<DeviceMemory> memory_;
  std::vector<std::byte*> buffers_;
  DeviceMemory scratch_;  // grows to what kernels ask for
  std::size_t scratch_bytes_ = 0;
};

}  // namespace convoy::cuda
