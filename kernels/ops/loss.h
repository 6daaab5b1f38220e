// The loss and the accuracy, from the logits.
#pragma once

#include "base/step_data.h"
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

// Adds the labelled samples to the EvalTotals. Of tied logits the first class ranks higher.
struct Score {
  static constexpr const char* kName = "Score";
  Tensor logits;
  TensorOf<std::int32_t> labels;
  int classes = 0;
  TensorOf<EvalTotals> totals;
  auto operands() { return std::array{reads(logits), reads(labels), updates(totals)}; }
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

// What a sample's loss counts for in the step's.
CONVOY_HOST_DEVICE inline double sample_share(const CrossEntropy& op) {
  return op.terms->loss_factor / op.global_batch;
}

}  // namespace convoy::kernels
