// The CPU's kernels. They read and write activations of any floating type, and give the same bits
// at any thread count.
#pragma once

#include <cstddef>

#include "kernels/cpu/instructions.h"
#include "kernels/ops/all.h"

namespace convoy::kernels::cpu {

// A kernel that needs scratch memory has an overload of this, and takes the memory as a pointer.
std::size_t scratch_bytes(const DrivenOp& op);
std::size_t scratch_bytes(const BnStats& op);
std::size_t scratch_bytes(const BnGradReduce& op);
std::size_t scratch_bytes(const BiasGrad& op);
std::size_t scratch_bytes(const Squeeze& op);
std::size_t scratch_bytes(const ActivateGradReduce& op);
std::size_t scratch_bytes(const ExciteGradReduce& op);
std::size_t scratch_bytes(const LayerNormGrad& op);
std::size_t scratch_bytes(const SumSquares& op);

void run(const DrivenOp& op, void* scratch);
void run(const BnStats& op, void* scratch);
void run(const BnGradReduce& op, void* scratch);
void run(const BiasGrad& op, void* scratch);
void run(const Squeeze& op, void* scratch);
void run(const ActivateGradReduce& op, void* scratch);
void run(const ExciteGradReduce& op, void* scratch);
void run(const LayerNormGrad& op, void* scratch);
void run(const SumSquares& op, void* scratch);

void run(const Sample& op);
void run(const Augment& op);
void run(const BnFinalize& op);
void run(const BnFold& op);
void run(const BnApply& op);
void run(const BnGradApply& op);
void run(const Activate& op);
void run(const ActivateGrad& op);
void run(const LayerNorm& op);
void run(const MaxPool& op);
void run(const MaxPoolGrad& op);
void run(const AvgPool& op);
void run(const AvgPoolGrad& op);
void run(const CrossEntropy& op);
void run(const ElementLoss& op);
void run(const Convert& op);
void run(const FindOverflow& op);
void run(const DecideStep& op);
void run(const Update& op);
void run(const CommitStats& op);
void run(const DrawMask& op);
void run(const Scale& op);
void run(const Blend& op);
void run(const Splice& op);
void run(const Resample& op);
void run(const Regroup& op);
void run(const Subsample& op);
void run(const SubsampleGrad& op);
void run(const PackFilter& op);
void run(const FindPivot& op);
template <ByFilter Kind>
void run(const Kind& op);

// sum += terms, which are as many and of the same type.
void accumulate(const Tensor& sum, const void* terms);
// The sum of so many arrays, which lie `stride` apart.
void add_up(const float* terms, int count, std::int64_t stride, const Tensor& sum);

// Keeps every thread's multiply-add units busy for some milliseconds, and returns the FLOPs done.
double exercise_multipliers();

}  // namespace convoy::kernels::cpu
