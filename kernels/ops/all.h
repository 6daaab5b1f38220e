// The operations that programs are made of.
#pragma once

#include <variant>

#include "kernels/ops/activation.h"
#include "kernels/ops/arithmetic.h"
#include "kernels/ops/convolution.h"
#include "kernels/ops/fold.h"
#include "kernels/ops/group_norm.h"
#include "kernels/ops/input.h"
#include "kernels/ops/layer_norm.h"
#include "kernels/ops/loss.h"
#include "kernels/ops/matmul.h"
#include "kernels/ops/norm.h"
#include "kernels/ops/pointwise.h"
#include "kernels/ops/pool.h"
#include "kernels/ops/rearrange.h"
#include "kernels/ops/regroup.h"
#include "kernels/ops/standardize.h"
#include "kernels/ops/update.h"

// Those that the shared drivers run on every device, as walk.h describes. A name here is all that
// the planner, the kernels and the reference need to know of one.
// clang-format off
#define CONVOY_DRIVEN_OPS(X) \
  X(Add) X(Multiply) X(SumProducts) X(Mean) X(SqueezeGradReduce) \
  X(Map) X(MapGrad) X(Maximum) X(MaximumShare) \
  X(GnInvStd) X(GnApply) X(GnParamGrad) X(GnGradMeans) X(GnGradApply)
// clang-format on

namespace convoy {

#define CONVOY_AND(Kind) , Kind
template <class... Kinds>
using AndDriven = std::variant<Kinds... CONVOY_DRIVEN_OPS(CONVOY_AND)>;
#undef CONVOY_AND

using DrivenOp = AndDriven<>;

// The others have a kernel of their own on each device, or are a library's.
using Op =
    AndDriven<Sample, Augment, Conv, ConvDgrad, ConvWgrad, BnStats, ConvStats, BnFinalize, BnFold,
              BnApply, MaxPool, MaxPoolGrad, AvgPool, AvgPoolGrad, BnGradReduce, BnGradApply,
              BiasGrad, CrossEntropy, ElementLoss, Convert, AllReduce, FindOverflow, DecideStep,
              Update, CommitStats, DrawMask, Scale, Blend, SumSquares, Splice, Resample, Activate,
              Squeeze, ActivateGradReduce, ExciteGradReduce, ActivateGrad, LayerNorm, LayerNormGrad,
              Matmul, MatmulWgrad, FindPivot, FoldedStats, FoldNorm, FoldedGradReduce,
              FoldedGradApply, FoldScale, FoldScaleGrad, Subsample, SubsampleGrad, PackFilter,
              Regroup, Standardize, StandardizeGrad>;

// These have a run_filter(), which both devices share.
template <class Kind>
concept ByFilter = kIsOneOf<Kind, FoldedStats, FoldNorm, FoldedGradReduce, FoldedGradApply,
                            FoldScale, FoldScaleGrad, Standardize, StandardizeGrad>;

template <class Kind>
inline constexpr bool kIsLibraryCall =
    kIsOneOf<Kind, Conv, ConvDgrad, ConvWgrad, ConvStats, Matmul, MatmulWgrad, AllReduce>;

}  // namespace convoy
