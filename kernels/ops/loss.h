// The loss and its gradient, from the logits.
#pragma once

#include "base/step_data.h"
#include "kernels/common/losses.h"
#include "kernels/ops/operand.h"

namespace convoy {

// `loss` is this rank's part of the mean cross-entropy over the global batch; `dlogits` is its
// gradient times the loss scale. Channels from `classes` on are padding, and get zero. With one
// label more than samples, each target is mixed with the next as the BatchTerms say.
struct CrossEntropy {
  static constexpr const char* kName = "CrossEntropy";
  Tensor logits;
  TensorOf<std::int32_t> labels;
  TensorOf<StepState> step;
  int classes = 0;
  int global_batch = 0;
  Vector loss;
  Tensor dlogits;
  TensorOf<BatchTerms> terms;
  Vector class_weights;
  double smoothing = 0;
  constexpr bool mixes() const { return labels.shape.n > logits.shape.n; }
  auto operands() {
    return std::array{reads(logits),   reads(labels), reads(step),         writes(loss),
                      writes(dlogits), reads(terms),  reads(class_weights)};
  }
};

// Likewise for a loss that is the mean or sum over outputs, each taken by itself. It has `labels`,
// whose class weights then weigh whole samples, or else a row of `targets` for each position, whose
// class weights weigh positives.
struct ElementLoss {
  static constexpr const char* kName = "ElementLoss";
  Tensor logits;
  TensorOf<std::int32_t> labels;
  TensorOf<float> targets;
  TensorOf<StepState> step;
  int classes = 0;
  int global_batch = 0;
  Vector loss;
  Tensor dlogits;
  TensorOf<BatchTerms> terms;
  Vector class_weights;
  double smoothing = 0;
  Loss function;

  constexpr bool mixes() const {
    return (labels ? labels.shape.n : targets.shape.n) > logits.shape.n;
  }
  auto operands() {
    return std::array{reads(logits), reads(labels),   reads(targets), reads(step),
                      writes(loss),  writes(dlogits), reads(terms),   reads(class_weights)};
  }
};

}  // namespace convoy

namespace convoy::kernels {

class Target {
 public:
  CONVOY_HOST_DEVICE Target(const CrossEntropy& op, std::int64_t sample)
      : weights_(op.class_weights.get()),
        label_(op.labels[sample]),
        partner_(op.labels[sample + (op.mixes() ? 1 : 0)]),
        floor_(static_cast<float>(op.smoothing) / static_cast<float>(op.classes)),
        own_((1 - static_cast<float>(op.smoothing)) *
             (op.mixes() ? static_cast<float>(op.terms->own_label) : 1)),
        other_(1 - static_cast<float>(op.smoothing) - own_) {}

  // The class's share, times its weight.
  CONVOY_HOST_DEVICE float operator()(int c) const {
    const float share = floor_ + (c == label_ ? own_ : 0) + (c == partner_ ? other_ : 0);
    return weights_ != nullptr ? share * weights_[c] : share;
  }

 private:
  const float* weights_;
  int label_;
  int partner_;
  float floor_;
  float own_;
  float other_;
};

// One output's term of an ElementLoss.
CONVOY_HOST_DEVICE inline LossAndSlope<float> term_of(const ElementLoss& op, std::int64_t sample,
                                                      int c, float logit) {
  const std::int64_t partner = sample + (op.mixes() ? 1 : 0);
  const float own = op.mixes() ? static_cast<float>(op.terms->own_label) : 1;
  const auto mixed = [own](float first, float second) { return own * first + (1 - own) * second; };
  const auto smoothed = [&](float target, int outcomes) {
    const auto smoothing = static_cast<float>(op.smoothing);
    return target * (1 - smoothing) + smoothing / static_cast<float>(outcomes);
  };
  const float* weights = op.class_weights.get();
  if (!op.labels) {
    const float target =
        mixed(op.targets[sample * op.classes + c], op.targets[partner * op.classes + c]);
    return element_loss(op.function, logit, smoothed(target, 2),
                        weights != nullptr ? weights[c] : 1);
  }
  const int first = op.labels[sample];
  const int second = op.labels[partner];
  const float target = mixed(c == first ? 1 : 0, c == second ? 1 : 0);
  const float weight = weights != nullptr ? mixed(weights[first], weights[second]) : 1;
  const LossAndSlope<float> term = element_loss(op.function, logit, smoothed(target, op.classes));
  return {weight * term.loss, weight * term.slope};
}

// What a sample's loss, or the sum of its terms, counts for in the step's.
CONVOY_HOST_DEVICE inline double sample_share(const CrossEntropy& op) {
  return op.terms->loss_factor / op.global_batch;
}
CONVOY_HOST_DEVICE inline double sample_share(const ElementLoss& op) {
  return op.terms->loss_factor / op.global_batch / op.function.divisor(op.classes);
}

}  // namespace convoy::kernels
