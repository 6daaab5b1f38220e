// The operations on flat buffers, from summing gradients to the optimizer's step.
#pragma once

#include "base/step_data.h"
#include "compiler/plan/ops/operand.h"

namespace convoy {

// Between fp32 and a 16-bit type, either way.
struct Convert {
  static constexpr const char* kName = "Convert";
  Tensor from, to;
  Operands operands() { return {reads(from), writes(to)}; }
};

// to = keep * to + gain * from, in the master type; with no `keep`, `to` is not read. Given the
// step, it is a moving average: it leaves out a skipped step, and starts as a copy.
struct Blend {
  static constexpr const char* kName = "Blend";
  Tensor from, to;
  double keep = 0;
  double gain = 1;
  Tensor step;
  // The average is a copy for so many updates, and t updates later keeps at most (1 + t) / (10 +
  // t). Otherwise the first weights would linger for 1 / gain updates. Negative for no warm-up.
  double warm_up_after = -1;
  Operands operands() {
    return {reads(from), keep == 0 && !step ? writes(to) : updates(to), reads(step)};
  }
};

// `sum` is one f64.
struct SumSquares {
  static constexpr const char* kName = "SumSquares";
  Tensor values, sum;
  Operands operands() { return {reads(values), writes(sum)}; }
};

// Sums over all ranks, in place.
struct AllReduce {
  static constexpr const char* kName = "AllReduce";
  Tensor values;
  Operands operands() { return {updates(values)}; }
};

// Raises StepState::overflow if any gradient is infinite or NaN.
struct FindOverflow {
  static constexpr const char* kName = "FindOverflow";
  Tensor gradients, step;
  Operands operands() { return {reads(gradients), updates(step)}; }
};

// Skips the step after an overflow or a non-finite loss, and moves the loss scale. It sees only
// summed values, so all ranks decide alike. `squares` is the gradients' SumSquares, for clipping.
struct DecideStep {
  static constexpr const char* kName = "DecideStep";
  Tensor loss, stop_votes, step;
  LossScaling scaling;
  Optimizer optimizer;
  Tensor squares;
  Operands operands() { return {reads(loss), reads(stop_votes), updates(step), reads(squares)}; }
};

// One optimizer step, unless skipped. `first` is SGD's momentum or Adam's mean, `second` Adam's
// variance, and `copy` the weights in 16 bits. LARS has `squares`: the SumSquares of these
// weights, then of these gradients.
struct Update {
  static constexpr const char* kName = "Update";
  Tensor gradients, lr, step, weights, first, second, copy;
  Optimizer optimizer;
  double lr_factor = 1;
  Tensor squares;
  Operands operands() {
    return {reads(gradients), reads(lr),       reads(step),   updates(weights),
            updates(first),   updates(second), updates(copy), reads(squares)};
  }
};

// Makes the pending norm statistics the running ones, unless the step is skipped.
struct CommitStats {
  static constexpr const char* kName = "CommitStats";
  Tensor pending, step, running;
  Operands operands() { return {reads(pending), reads(step), updates(running)}; }
};

}  // namespace convoy
