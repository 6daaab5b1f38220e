// The GPU's kernels. Each call queues its work on a stream, and reads every value that changes
// between steps from device memory. Sums run in a fixed order, without atomics.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "kernels/common/args.h"

namespace convoy::kernels::cuda {

// A kernel that needs scratch memory has an overload of this, and takes the memory as a pointer.
std::size_t scratch_bytes(const BnStatsArgs& args);
std::size_t scratch_bytes(const BnGradReduceArgs& args);
std::size_t scratch_bytes(const BiasGradArgs& args);
std::size_t scratch_bytes(const CrossEntropyArgs& args);
std::size_t scratch_bytes(const ScoreArgs& args);
std::size_t scratch_bytes(const SumSquaresArgs& args);

void run(const BnStatsArgs& args, void* scratch, cudaStream_t stream);
void run(const BnGradReduceArgs& args, void* scratch, cudaStream_t stream);
void run(const BiasGradArgs& args, void* scratch, cudaStream_t stream);
void run(const CrossEntropyArgs& args, void* scratch, cudaStream_t stream);
void run(const ScoreArgs& args, void* scratch, cudaStream_t stream);
void run(const SumSquaresArgs& args, void* scratch, cudaStream_t stream);

void run(const SampleArgs& args, cudaStream_t stream);
void run(const AugmentArgs& args, cudaStream_t stream);
void run(const BnFinalizeArgs& args, cudaStream_t stream);
void run(const BnFoldArgs& args, cudaStream_t stream);
void run(const BnApplyArgs& args, cudaStream_t stream);
void run(const BnGradApplyArgs& args, cudaStream_t stream);
void run(const MaxPoolArgs& args, cudaStream_t stream);
void run(const MaxPoolGradArgs& args, cudaStream_t stream);
void run(const AvgPoolArgs& args, cudaStream_t stream);
void run(const AvgPoolGradArgs& args, cudaStream_t stream);
void run(const ConvertArgs& args, cudaStream_t stream);
void run(const FindOverflowArgs& args, cudaStream_t stream);
void run(const DecideStepArgs& args, cudaStream_t stream);
void run(const UpdateArgs& args, cudaStream_t stream);
void run(const CommitStatsArgs& args, cudaStream_t stream);
void run(const DrawMaskArgs& args, cudaStream_t stream);
void run(const ScaleArgs& args, cudaStream_t stream);
void run(const BlendArgs& args, cudaStream_t stream);

void stamp(StepClock* clock, Spent spent, cudaStream_t stream);

// Takes the fp32 sums of a convolution with statistics to the fp64 that BnFinalize reads.
void widen_sums(const float* from, double* to, int count, cudaStream_t stream);

}  // namespace convoy::kernels::cuda
