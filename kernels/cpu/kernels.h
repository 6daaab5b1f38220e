// The CPU's kernels. They take fp32 activations alone, and give the same bits at any thread count.
#pragma once

#include <cstddef>

#include "kernels/common/args.h"

namespace convoy::kernels::cpu {

// A kernel that needs scratch memory has an overload of this, and takes the memory as a pointer.
std::size_t scratch_bytes(const BnStatsArgs& args);
std::size_t scratch_bytes(const BnGradReduceArgs& args);
std::size_t scratch_bytes(const BnGradApplyArgs& args);
std::size_t scratch_bytes(const BiasGradArgs& args);
std::size_t scratch_bytes(const SumSquaresArgs& args);

void run(const BnStatsArgs& args, void* scratch);
void run(const BnGradReduceArgs& args, void* scratch);
void run(const BnGradApplyArgs& args, void* scratch);
void run(const BiasGradArgs& args, void* scratch);
void run(const SumSquaresArgs& args, void* scratch);

void run(const SampleArgs& args);
void run(const AugmentArgs& args);
void run(const BnFinalizeArgs& args);
void run(const BnFoldArgs& args);
void run(const BnApplyArgs& args);
void run(const MaxPoolArgs& args);
void run(const MaxPoolGradArgs& args);
void run(const AvgPoolArgs& args);
void run(const AvgPoolGradArgs& args);
void run(const CrossEntropyArgs& args);
void run(const ScoreArgs& args);
void run(const ConvertArgs& args);
void run(const FindOverflowArgs& args);
void run(const DecideStepArgs& args);
void run(const UpdateArgs& args);
void run(const CommitStatsArgs& args);
void run(const DrawMaskArgs& args);
void run(const ScaleArgs& args);
void run(const BlendArgs& args);

// sum += term, elementwise, for any count of fp32 or bf16.
void accumulate(DType type, void* sum, const void* term, std::int64_t count);

void keep_from_avx512();
void keep_from_avx2();
// Keeps every thread's multiply-add units busy for some milliseconds, and returns the FLOPs done.
double exercise_multipliers();
// The instruction set that the kernels use on this processor, such as "AVX2".
const char* vector_unit();

}  // namespace convoy::kernels::cpu
