// The scalar side of an optimizer step: the verdict, the loss scale and the coefficients.
#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/common/args.h"
#include "kernels/common/host_device.h"

namespace convoy::kernels {

CONVOY_HOST_DEVICE inline bool is_finite(float value) { return ::fabsf(value) <= FLT_MAX; }

CONVOY_HOST_DEVICE inline void decide_step(const DecideStepArgs& args) {
  StepState& step = *args.step;
  const double norm = args.squares != nullptr ? ::sqrt(*args.squares) / step.loss_scale : 0;
  const bool skip =
      step.overflow != 0 || !is_finite(*args.loss) || !is_finite(static_cast<float>(norm));
  step.clip = args.squares != nullptr && !skip
                  ? ::fmin(args.optimizer.largest_norm / (norm + 1e-6), 1.0)
                  : 1;
  step.loss = *args.loss;
  step.stop = *args.stop_votes != 0 ? 1 : 0;
  step.overflow = 0;
  step.skipped = skip ? 1 : 0;
  step.unscale = 1 / step.loss_scale;
  if (!skip) {
    step.updates += 1;
    step.first_correction = 1 / (1 - ::pow(args.optimizer.beta1, step.updates));
    step.second_correction = 1 / ::sqrt(1 - ::pow(args.optimizer.beta2, step.updates));
  }
  if (!args.scaling.dynamic) {
    return;
  }
  step.clean_steps += 1;
  if (skip) {
    step.loss_scale = ::fmax(step.loss_scale / 2, args.scaling.floor);
    step.clean_steps = 0;
  } else if (step.clean_steps >= args.scaling.growth_interval) {
    step.loss_scale = ::fmin(step.loss_scale * 2, args.scaling.ceiling);
    step.clean_steps = 0;
  }
}

struct BlendCoefficients {
  bool skipped;
  float keep;
  float gain;
};

CONVOY_HOST_DEVICE inline BlendCoefficients blend_coefficients(const BlendArgs& args) {
  if (args.step == nullptr) {
    return {false, args.keep, args.gain};
  }
  const bool skipped = args.step->skipped != 0;
  const double age = args.step->updates - ::fmax(args.warm_up_after, 0.0);
  if (age <= 1) {
    return {skipped, 0, 1};
  }
  const double gain = 9 / (10 + age);
  if (args.warm_up_after >= 0 && gain > args.gain) {
    return {skipped, static_cast<float>(1 - gain), static_cast<float>(gain)};
  }
  return {skipped, args.keep, args.gain};
}

// LARS's factor for one filter's gradient and decay (You, Gitman and Ginsburg, 2017).
CONVOY_HOST_DEVICE inline double trust_ratio(const UpdateArgs& args, double unscale) {
  if (args.squares == nullptr || args.squares[0] == 0 || args.squares[1] == 0) {
    return 1;
  }
  const Optimizer& optimizer = args.optimizer;
  const double weights = ::sqrt(args.squares[0]);
  return optimizer.trust * weights /
         (::sqrt(args.squares[1]) * unscale + optimizer.weight_decay * weights + optimizer.eps);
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

CONVOY_HOST_DEVICE inline UpdateCoefficients update_coefficients(const UpdateArgs& args) {
  const Optimizer& optimizer = args.optimizer;
  const bool sgd = optimizer.kind == OptimizerKind::sgd;
  const bool decoupled = optimizer.kind == OptimizerKind::adamw;
  const double lr = *args.lr * args.lr_factor;
  const double unscale = args.step->unscale * args.step->clip;
  const double trust = trust_ratio(args, unscale);
  return {static_cast<float>(unscale * trust),
          static_cast<float>(decoupled ? 0 : optimizer.weight_decay * trust),
          static_cast<float>(decoupled ? 1 - lr * optimizer.weight_decay : 1),
          static_cast<float>(sgd ? lr : lr * args.step->first_correction),
          static_cast<float>(sgd ? optimizer.momentum : optimizer.beta1),
          static_cast<float>(sgd ? 1 : 1 - optimizer.beta1),
          static_cast<float>(optimizer.beta2),
          static_cast<float>(1 - optimizer.beta2),
          static_cast<float>(args.step->second_correction),
          static_cast<float>(optimizer.eps)};
}

}  // namespace convoy::kernels
