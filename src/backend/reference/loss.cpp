#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/reference/reference_ops.h"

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

}  // namespace

void run(const CrossEntropy& op, const Memory& memory) {
  const double loss_scale = memory.record<StepState>(op.step).loss_scale;
  double loss = 0;
  Values dlogits(op.dlogits.elements());
  for (int n = 0; n < op.logits.shape.n; ++n) {
    const Values log_p = log_softmax(row_of(op.logits, n, op.classes, memory));
    const int label = memory.record<std::int32_t>(op.labels, n);
    loss -= log_p[label] / op.global_batch;
    for (int c = 0; c < op.classes; ++c) {
      dlogits[op.dlogits.shape.index(n, 0, 0, c)] =
          (std::exp(log_p[c]) - (c == label ? 1 : 0)) * loss_scale / op.global_batch;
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
