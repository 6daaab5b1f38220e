// Turns an operation and a launch's addresses into a kernel's arguments, for the CPU and the GPU.
#pragma once

#include "base/error.h"
#include "compiler/runtime/backend.h"
#include "kernels/common/args.h"

namespace convoy {

kernels::SampleArgs args_of(const Sample& op, const Launch& launch);
kernels::AugmentArgs args_of(const Augment& op, const Launch& launch);
kernels::BnStatsArgs args_of(const BnStats& op, const Launch& launch);
kernels::BnFinalizeArgs args_of(const BnFinalize& op, const Launch& launch);
kernels::BnFoldArgs args_of(const BnFold& op, const Launch& launch);
kernels::BnApplyArgs args_of(const BnApply& op, const Launch& launch);
kernels::BnGradReduceArgs args_of(const BnGradReduce& op, const Launch& launch);
kernels::BnGradApplyArgs args_of(const BnGradApply& op, const Launch& launch);
kernels::BiasGradArgs args_of(const BiasGrad& op, const Launch& launch);
kernels::MaxPoolArgs args_of(const MaxPool& op, const Launch& launch);
kernels::MaxPoolGradArgs args_of(const MaxPoolGrad& op, const Launch& launch);
kernels::AvgPoolArgs args_of(const AvgPool& op, const Launch& launch);
kernels::AvgPoolGradArgs args_of(const AvgPoolGrad& op, const Launch& launch);
kernels::CrossEntropyArgs args_of(const CrossEntropy& op, const Launch& launch);
kernels::ScoreArgs args_of(const Score& op, const Launch& launch);
kernels::ConvertArgs args_of(const Convert& op, const Launch& launch);
kernels::FindOverflowArgs args_of(const FindOverflow& op, const Launch& launch);
kernels::DecideStepArgs args_of(const DecideStep& op, const Launch& launch);
kernels::UpdateArgs args_of(const Update& op, const Launch& launch);
kernels::CommitStatsArgs args_of(const CommitStats& op, const Launch& launch);
kernels::DrawMaskArgs args_of(const DrawMask& op, const Launch& launch);
kernels::ScaleArgs args_of(const Scale& op, const Launch& launch);
kernels::BlendArgs args_of(const Blend& op, const Launch& launch);
kernels::SumSquaresArgs args_of(const SumSquares& op, const Launch& launch);

// The operations that a kernel of our own carries out.
template <class Kind>
concept HasKernel = requires(const Kind& op) { args_of(op, Launch{}); };

// Prepares such an operation on a device whose kernels are `Kernels`: it has the overloads run()
// and, for those that need memory, scratch_bytes().
template <class Kernels, class Kind>
Kernel bind_kernel(const Kernels& kernels, const Kind& op) {
  if constexpr (!HasKernel<Kind>) {
    throw Error("the {} back end has no kernel for {}", Kernels::kName, Kind::kName);
  } else if constexpr (requires { kernels.scratch_bytes(args_of(op, {})); }) {
    return {[=](const Launch& launch) { kernels.run(args_of(op, launch), launch.scratch); },
            kernels.scratch_bytes(args_of(op, {}))};
  } else {
    return {[=](const Launch& launch) { kernels.run(args_of(op, launch)); }};
  }
}

}  // namespace convoy
