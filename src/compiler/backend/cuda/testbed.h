// Memory of its own, at a convolution's real shape, on which to try kernels at start-up.
#pragma once

#include <vector>

#include "compiler/backend/cuda/exact_convolution.h"
#include "compiler/backend/cuda/handles.h"
#include "compiler/runtime/backend.h"

namespace convoy::cuda {

enum class Launching : std::uint8_t { eager, replayed };

// Every call waits for the stream.
class Testbed {
 public:
  // Without `graphs`, kernels are only ever launched eagerly.
  Testbed(const ConvProblem& problem, cudaStream_t stream, bool graphs);

  // Kernels for the testbed are made from these.
  const ConvProblem& problem() const { return problem_; }
  const Tensor& sums() const { return sums_; }
  const Tensor& output() const;
  // What the inputs hold.
  const ExactConvolution& exact() const { return exact_; }
  // The ways in which training may launch a kernel.
  std::vector<Launching> launchings() const;

  // Starts from NaN in all that the kernel writes, or from a known output where it accumulates.
  void run(const Kernel& kernel, Launching how = Launching::eager);
  // For one launch, as training will make it. A kernel that is clearly slower than `bar` seconds is
  // timed only once.
  double seconds(const Kernel& kernel, double bar);

  void fill(const Tensor& tensor, const kernels::TrialData& data);
  void write(const Tensor& tensor, const std::vector<double>& values);
  std::vector<double> read(const Tensor& tensor) const;

  // Keeps a copy of the output. False if there is no room for one.
  bool keep_output();
  void forget_output() { kept_.reset(); }
  // Where the output is not near the copy, both having been rounded. With no copy, where it is not
  // finite.
  std::optional<std::int64_t> find_difference();

 private:
  std::byte* address(const Tensor& tensor) const { return buffers_[tensor.buffer] + tensor.offset; }
  void poison(void* memory, std::size_t bytes);
  void download(void* to, const void* from, std::size_t bytes) const;
  void finish() const;

  cudaStream_t stream_;
  bool graphs_;
  ConvProblem problem_;
  Tensor sums_;
  Tensor found_;  // find_difference()'s answer
  ExactConvolution exact_;
  std::vector<DeviceMemory> memory_;
  std::vector<std::byte*> buffers_;
  DeviceMemory kept_;
  DeviceMemory scratch_;  // grows to what kernels ask for
  std::size_t scratch_bytes_ = 0;
};

}  // namespace convoy::cuda
