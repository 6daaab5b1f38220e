// The operations that programs are made of. Each family has a header in ops/.
//
// Activations have the compute type, and per-channel values the master type. An operation works in
// fp32 or better and rounds once, when it writes: these are the rounding points of mixed
// precision on every back end. A `mask` holds a bit for each element, set where ReLU let it pass.
#pragma once

#include <variant>
#include <vector>

#include "compiler/plan/ops/convolution.h"
#include "compiler/plan/ops/input.h"
#include "compiler/plan/ops/loss.h"
#include "compiler/plan/ops/norm.h"
#include "compiler/plan/ops/pool.h"
#include "compiler/plan/ops/update.h"

namespace convoy {

using Op =
    std::variant<Sample, Augment, Conv, ConvDgrad, ConvWgrad, BnStats, ConvStats, BnFinalize,
                 BnFold, BnApply, MaxPool, MaxPoolGrad, AvgPool, AvgPoolGrad, BnGradReduce,
                 BnGradApply, BiasGrad, CrossEntropy, Score, Convert, AllReduce, FindOverflow,
                 DecideStep, Update, CommitStats, DrawMask, Scale, Blend, SumSquares>;

const char* name_of(const Op& op);

// The operands that are present, as pointers into `op`.
Operands operands_of(Op& op);

struct Use {
  Tensor tensor;
  Access access;
};
std::vector<Use> uses_of(Op op);

// Makes operand i the whole of buffer i, to run the operation on other memory. Returns the operands
// as they were.
std::vector<Use> isolate(Op& op);

}  // namespace convoy
