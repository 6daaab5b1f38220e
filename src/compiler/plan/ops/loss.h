// The loss and the accuracy, from the logits.
#pragma once

#include "compiler/plan/ops/operand.h"

namespace convoy {

// `loss` is this rank's part of the mean cross-entropy over the global batch; `dlogits` is its
// gradient times the loss scale. Channels from `classes` on are padding, and get zero. With one
// label more than samples, each target is mixed with the next as the BatchTerms say.
struct CrossEntropy {
  static constexpr const char* kName = "CrossEntropy";
  Tensor logits, labels, step;
  int classes = 0;
  int global_batch = 0;
  Tensor loss, dlogits, terms, class_weights;
  double smoothing = 0;
  Operands operands() {
    return {reads(logits),   reads(labels), reads(step),         writes(loss),
            writes(dlogits), reads(terms),  reads(class_weights)};
  }
};

// Adds the labelled samples to the EvalTotals. Of tied logits the first class ranks higher.
struct Score {
  static constexpr const char* kName = "Score";
  Tensor logits, labels;
  int classes = 0;
  Tensor totals;
  Operands operands() { return {reads(logits), reads(labels), updates(totals)}; }
};

}  // namespace convoy
