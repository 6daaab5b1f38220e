// The GPU's kernels. Each call queues its work on a stream, and reads every value that changes
// between steps from device memory. Sums run in a fixed order, without atomics.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "kernels/common/trial_data.h"
#include "kernels/ops/all.h"

namespace convoy::kernels::cuda {

// A kernel that needs scratch memory has an overload of this, and takes the memory as a pointer.
std::size_t scratch_bytes(const DrivenOp& op);
std::size_t scratch_bytes(const BnStats& op);
std::size_t scratch_bytes(const BnGradReduce& op);
std::size_t scratch_bytes(const BiasGrad& op);
std::size_t scratch_bytes(const CrossEntropy& op);
std::size_t scratch_bytes(const ElementLoss& op);
std::size_t scratch_bytes(const Squeeze& op);
std::size_t scratch_bytes(const ActivateGradReduce& op);
std::size_t scratch_bytes(const ExciteGradReduce& op);
std::size_t scratch_bytes(const LayerNormGrad& op);
std::size_t scratch_bytes(const SumSquares& op);

void run(const DrivenOp& op, void* scratch, cudaStream_t stream);
void run(const BnStats& op, void* scratch, cudaStream_t stream);
void run(const BnGradReduce& op, void* scratch, cudaStream_t stream);
void run(const BiasGrad& op, void* scratch, cudaStream_t stream);
void run(const CrossEntropy& op, void* scratch, cudaStream_t stream);
void run(const ElementLoss& op, void* scratch, cudaStream_t stream);
void run(const Squeeze& op, void* scratch, cudaStream_t stream);
void run(const ActivateGradReduce& op, void* scratch, cudaStream_t stream);
void run(const ExciteGradReduce& op, void* scratch, cudaStream_t stream);
void run(const LayerNormGrad& op, void* scratch, cudaStream_t stream);
void run(const SumSquares& op, void* scratch, cudaStream_t stream);

void run(const Sample& op, cudaStream_t stream);
void run(const Augment& op, cudaStream_t stream);
void run(const BnFinalize& op, cudaStream_t stream);
void run(const BnFold& op, cudaStream_t stream);
void run(const BnApply& op, cudaStream_t stream);
void run(const BnGradApply& op, cudaStream_t stream);
void run(const Activate& op, cudaStream_t stream);
void run(const ActivateGrad& op, cudaStream_t stream);
void run(const LayerNorm& op, cudaStream_t stream);
void run(const MaxPool& op, cudaStream_t stream);
void run(const MaxPoolGrad& op, cudaStream_t stream);
void run(const AvgPool& op, cudaStream_t stream);
void run(const AvgPoolGrad& op, cudaStream_t stream);
void run(const Convert& op, cudaStream_t stream);
void run(const FindOverflow& op, cudaStream_t stream);
void run(const DecideStep& op, cudaStream_t stream);
void run(const Update& op, cudaStream_t stream);
void run(const CommitStats& op, cudaStream_t stream);
void run(const DrawMask& op, cudaStream_t stream);
void run(const Scale& op, cudaStream_t stream);
void run(const Blend& op, cudaStream_t stream);
void run(const Splice& op, cudaStream_t stream);
void run(const Resample& op, cudaStream_t stream);
void run(const Regroup& op, cudaStream_t stream);
void run(const Subsample& op, cudaStream_t stream);
void run(const SubsampleGrad& op, cudaStream_t stream);
void run(const PackFilter& op, cudaStream_t stream);
void run(const FindPivot& op, cudaStream_t stream);
template <ByFilter Kind>
void run(const Kind& op, cudaStream_t stream);

// One direction of a depthwise convolution. The tensors have their forward names.
struct Depthwise {
  static constexpr const char* kName = "Depthwise";
  ConvPass pass = ConvPass::forward;
  Tensor x, w, y;
  Window window;
  bool accumulate = false;  // into x
  Tensor sums;              // if present, these two are as BnStats of y has them
  NormFinish finish;
  auto operands() {
    return joined(std::array{updates(x), updates(w), updates(y), writes(sums)}, finish.operands());
  }
};

// It takes 16-bit types, one filter a channel, square windows of 3, 5 or 7, and strides of 1 or 2.
// It sums the statistics for windows of 3 or 5.
bool can_run(const Depthwise& op);
std::size_t scratch_bytes(const Depthwise& op);
void run(const Depthwise& op, void* scratch, cudaStream_t stream);

void stamp(StepClock* clock, Spent spent, cudaStream_t stream);

// Takes the fp32 sums of a convolution with statistics, laid out as `op.sums`, to fp64, and does
// the rest of `op`. Having no pivot, they lose the variance of a channel whose mean lies far from
// zero, so such a channel is summed again from `op.x`.
void adopt_sums(const float* raw, const BnStats& op, cudaStream_t stream);

// For trials. Counts are whole channel groups.
void fill(DType type, void* values, std::int64_t count, const TrialData& data, cudaStream_t stream);
// Writes to `found` the index of some element that is not near the expected one, if there is any.
void find_difference(DType type, const void* got, const void* expected, std::int64_t count,
                     const Nearness& nearness, std::int64_t* found, cudaStream_t stream);

}  // namespace convoy::kernels::cuda
