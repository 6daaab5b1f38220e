// The operations on flat buffers, from summing gradients to the optimizer's step. Their
// lengths are multiples of kChannelGroup.
#pragma once

#include <cfloat>
#include <cmath>

#include "base/step_data.h"
#include "kernels/ops/operand.h"

namespace convoy {

// Between fp32 and a 16-bit type, either way.
struct Convert {
  static constexpr const char* kName = "Convert";
  Tensor from, to;
  auto operands() { return std::array{reads(from), writes(to)}; }
};

// to = keep * to + gain * from, in the master type; with no `keep`, `to` is not read. Given the
// step, it is a moving average: it leaves out a skipped step, and starts as a copy.
struct Blend {
  static constexpr const char* kName = "Blend";
  Vector from, to;
  double keep = 0;
  double gain = 1;
  TensorOf<StepState> step;
  // The average is a copy for so many updates, and t updates later keeps at most (1 + t) / (10 +
  // t). Otherwise the first weights would linger for 1 / gain updates. Negative for no warm-up.
  double warm_up_after = -1;
  auto operands() {
    return std::array{reads(from), keep == 0 && !step ? writes(to) : updates(to), reads(step)};
  }
};

// `sum` is one f64.
struct SumSquares {
  static constexpr const char* kName = "SumSquares";
  Vector values;
  TensorOf<double> sum;
  auto operands() { return std::array{reads(values), writes(sum)}; }
};

// Sums over all ranks, in place.
struct AllReduce {
  static constexpr const char* kName = "AllReduce";
  Tensor values;
  auto operands() { return std::array{updates(values)}; }
};

// Raises StepState::overflow if any gradient is infinite or NaN.
struct FindOverflow {
  static constexpr const char* kName = "FindOverflow";
  Vector gradients;
  TensorOf<StepState> step;
  auto operands() { return std::array{reads(gradients), updates(step)}; }
};

// Skips the step after an overflow or a non-finite loss, and moves the loss scale. It sees only
// summed values, so all ranks decide alike. `squares` is the gradients' SumSquares, for clipping.
struct DecideStep {
  static constexpr const char* kName = "DecideStep";
  Vector loss, stop_votes;
  TensorOf<StepState> step;
  LossScaling scaling;
  Optimizer optimizer;
  TensorOf<double> squares;
  auto operands() {
    return std::array{reads(loss), reads(stop_votes), updates(step), reads(squares)};
  }
};

// One optimizer step, unless skipped. `first` is SGD's momentum or Adam's mean, `second` Adam's
// variance, and `copy` the weights in 16 bits. LARS has `squares`: the SumSquares of these
// weights, then of these gradients.
struct Update {
  static constexpr const char* kName = "Update";
  Vector gradients;
  TensorOf<double> lr;
  TensorOf<StepState> step;
  Vector weights, first, second;
  Tensor copy;
  Optimizer optimizer;
  double lr_factor = 1;
  TensorOf<double> squares;
  auto operands() {
    return std::array{reads(gradients), reads(lr),       reads(step),   updates(weights),
                      updates(first),   updates(second), updates(copy), reads(squares)};
  }
};

// Makes the pending norm statistics the running ones, unless the step is skipped.
struct CommitStats {
  static constexpr const char* kName = "CommitStats";
  Vector pending;
  TensorOf<StepState> step;
  Vector running;
  auto operands() { return std::array{reads(pending), reads(step), updates(running)}; }
};

}  // namespace convoy

namespace convoy::kernels {

CONVOY_HOST_DEVICE inline bool is_finite(float value) { return ::fabsf(value) <= FLT_MAX; }

CONVOY_HOST_DEVICE inline void decide_step(const DecideStep& op) {
  StepState& step = *op.step;
  const double norm = op.squares ? ::sqrt(*op.squares) / step.loss_scale : 0;
  const bool skip =
      step.overflow != 0 || !is_finite(*op.loss) || !is_finite(static_cast<float>(norm));
  step.clip = op.squares && !skip ? ::fmin(op.optimizer.largest_norm / (norm + 1e-6), 1.0) : 1;
  step.loss = *op.loss;
  step.stop = *op.stop_votes != 0 ? 1 : 0;
  step.overflow = 0;
  step.skipped = skip ? 1 : 0;
  step.unscale = 1 / step.loss_scale;
  if (!skip) {
    step.updates += 1;
    step.first_correction = 1 / (1 - ::pow(op.optimizer.beta1, step.updates));
    step.second_correction = 1 / ::sqrt(1 - ::pow(op.optimizer.beta2, step.updates));
  }
  if (!op.scaling.dynamic) {
    return;
  }
  step.clean_steps += 1;
  if (skip) {
    step.loss_scale = ::fmax(step.loss_scale / 2, op.scaling.floor);
    step.clean_steps = 0;
  } else if (step.clean_steps >= op.scaling.growth_interval) {
    step.loss_scale = ::fmin(step.loss_scale * 2, op.scaling.ceiling);
    step.clean_steps = 0;
  }
}

struct BlendCoefficients {
  bool skipped;
  float keep;
  float gain;
};

CONVOY_HOST_DEVICE inline BlendCoefficients blend_coefficients(const Blend& op) {
  const auto keep = static_cast<float>(op.keep);
  const auto usual_gain = static_cast<float>(op.gain);
  if (!op.step) {
    return {false, keep, usual_gain};
  }
  const bool skipped = op.step->skipped != 0;
  const double age = op.step->updates - ::fmax(op.warm_up_after, 0.0);
  if (age <= 1) {
    return {skipped, 0, 1};
  }
  const double gain = 9 / (10 + age);
  if (op.warm_up_after >= 0 && gain > usual_gain) {
    return {skipped, static_cast<float>(1 - gain), static_cast<float>(gain)};
  }
  return {skipped, keep, usual_gain};
}

// LARS's factor for one filter's gradient and decay (You, Gitman and Ginsburg, 2017).
CONVOY_HOST_DEVICE inline double trust_ratio(const Update& op, double unscale) {
  if (!op.squares || op.squares[0] == 0 || op.squares[1] == 0) {
    return 1;
  }
  const Optimizer& optimizer = op.optimizer;
  const double weights = ::sqrt(op.squares[0]);
  return optimizer.trust * weights /
         (::sqrt(op.squares[1]) * unscale + optimizer.weight_decay * weights + optimizer.eps);
}

// Every optimizer is: g = gradient * unscale + coupled_decay * w; w = w * keep - rate * direction.
struct UpdateCoefficients {
  float unscale;
  float coupled_decay;
  float keep;
  float rate;
  float first_keep;  // SGD's momentum, or beta1
  float first_gain;
  float second_keep;
  float second_gain;
  float second_correction;
  float eps;
};

CONVOY_HOST_DEVICE inline UpdateCoefficients update_coefficients(const Update& op) {
  const Optimizer& optimizer = op.optimizer;
  const bool sgd = optimizer.kind == OptimizerKind::sgd;
  const bool decoupled = optimizer.kind == OptimizerKind::adamw;
  const double lr = *op.lr * op.lr_factor;
  const double unscale = op.step->unscale * op.step->clip;
  const double trust = trust_ratio(op, unscale);
  return {static_cast<float>(unscale * trust),
          static_cast<float>(decoupled ? 0 : optimizer.weight_decay * trust),
          static_cast<float>(decoupled ? 1 - lr * optimizer.weight_decay : 1),
          static_cast<float>(sgd ? lr : lr * op.step->first_correction),
          static_cast<float>(sgd ? optimizer.momentum : optimizer.beta1),
          static_cast<float>(sgd ? 1 : 1 - optimizer.beta1),
          static_cast<float>(optimizer.beta2),
          static_cast<float>(1 - optimizer.beta2),
          static_cast<float>(op.step->second_correction),
          static_cast<float>(optimizer.eps)};
}

}  // namespace convoy::kernels
