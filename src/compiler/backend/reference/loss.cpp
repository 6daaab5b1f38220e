#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/backend/reference/reference_ops.h"

namespace convoy::reference {
namespace {

Values log_softmax(Values row) {
  const double peak = std::ranges::max(row);
  double total = 0;
  for (const double logit : row) {
    total += std::exp(logit - peak);
  }
  for (double& logit : row) {
    logit = logit - peak - std::log(total);
  }
  return row;
}

Values row_of(const Tensor& logits, int sample, int classes, const Memory& memory) {
  return memory.read(logits.slice(logits.shape.index(sample, 0, 0), classes));
}

Values target_of(const CrossEntropy& op, int sample, const Memory& memory) {
  Values target(op.classes);
  const bool mixes = op.labels.shape.n > op.logits.shape.n;
  const double own = mixes ? memory.record<BatchTerms>(op.terms).own_label : 1;
  target[memory.record<std::int32_t>(op.labels, sample)] += own;
  if (mixes) {
    target[memory.record<std::int32_t>(op.labels, sample + 1)] += 1 - own;
  }
  const Values weights = op.class_weights ? memory.read(op.class_weights) : Values(op.classes, 1);
  for (int c = 0; c < op.classes; ++c) {
    target[c] = weights[c] * std::lerp(target[c], 1.0 / op.classes, op.smoothing);
  }
  return target;
}

}  // namespace

void run(const CrossEntropy& op, const Memory& memory) {
  const double loss_scale = memory.record<StepState>(op.step).loss_scale;
  const BatchTerms terms = memory.record<BatchTerms>(op.terms);
  const double share = terms.loss_factor / op.global_batch;
  double loss = 0;
  Values dlogits(op.dlogits.elements());
  for (int n = 0; n < op.logits.shape.n; ++n) {
    const Values log_p = log_softmax(row_of(op.logits, n, op.classes, memory));
    const Values target = target_of(op, n, memory);
    const double total = std::reduce(target.begin(), target.end());
    for (int c = 0; c < op.classes; ++c) {
      loss -= target[c] == 0 ? 0 : target[c] * log_p[c] * share;
      dlogits[op.dlogits.shape.index(n, 0, 0, c)] =
          (std::exp(log_p[c]) * total - target[c]) * loss_scale * share;
    }
  }
  memory.write(op.loss, {loss});
  memory.write(op.dlogits, dlogits);
}

void run(const Score& op, const Memory& memory) {
  auto& totals = memory.record<EvalTotals>(op.totals);
  for (int n = 0; n < op.logits.shape.n; ++n) {
    const int label = memory.record<std::int32_t>(op.labels, n);
    if (label == kNoLabel) {
      continue;
    }
    const Values row = row_of(op.logits, n, op.classes, memory);
    const double loss = -log_softmax(row)[label];
    totals.loss += loss;
    totals.samples += 1;
    if (!std::isnan(loss)) {
      std::vector<int> order(op.classes);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](int a, int b) { return row[a] > row[b]; });
      const auto place = std::ranges::find(order, label) - order.begin();
      totals.top1 += place < 1 ? 1 : 0;
      totals.top5 += place < 5 ? 1 : 0;
    }
  }
}

}  // namespace convoy::reference
