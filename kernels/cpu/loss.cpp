// Softmax cross-entropy and accuracy. Logits are too few to be worth vectors or threads.
#include <algorithm>
#include <cmath>

#include "kernels/common/half.h"
#include "kernels/cpu/kernels.h"
#include "kernels/ops/loss.h"

namespace convoy::kernels::cpu {
namespace {

// One sample's logits, without the padding.
class Softmax {
 public:
  Softmax(const Tensor& logits, int classes, std::int64_t sample)
      : logits_(logits), classes_(classes), first_(sample * logits.shape.c), peak_(logit(0)) {
    for (int c = 1; c < classes; ++c) {
      peak_ = std::max(peak_, logit(c));
    }
    double total = 0;
    for (int c = 0; c < classes; ++c) {
      total += std::exp(logit(c) - peak_);
    }
    log_total_ = static_cast<float>(std::log(total));
  }

  float log_probability(int c) const { return logit(c) - peak_ - log_total_; }

  int classes_ahead_of(int label) const {
    const float own = logit(label);
    int ahead = 0;
    for (int c = 0; c < classes_; ++c) {
      ahead += logit(c) > own || (logit(c) == own && c < label) ? 1 : 0;
    }
    return ahead;
  }

 private:
  float logit(int c) const { return read_float(logits_.type, logits_.data, first_ + c); }

  const Tensor& logits_;
  int classes_;
  std::int64_t first_;
  float peak_;
  float log_total_;
};

}  // namespace

void run(const CrossEntropy& op) {
  const Matrix size = matrix_of(op.logits);
  const int classes = op.classes;
  const auto weight = static_cast<float>(op.step->loss_scale * sample_share(op));
  double loss = 0;
  for (std::int64_t n = 0; n < size.rows; ++n) {
    const Softmax softmax(op.logits, op.classes, n);
    const Target target(op, n);
    double total = 0;
    for (int c = 0; c < classes; ++c) {
      total += target(c);
      loss -= target(c) == 0 ? 0 : target(c) * softmax.log_probability(c);
    }
    for (int c = 0; c < size.channels; ++c) {
      const float gradient =
          c < classes ? std::exp(softmax.log_probability(c)) * static_cast<float>(total) - target(c)
                      : 0;
      write_float(gradient * weight, op.dlogits.type, op.dlogits.data, n * size.channels + c);
    }
  }
  *op.loss = static_cast<float>(loss * sample_share(op));
}

void run(const Score& op) {
  EvalTotals& totals = *op.totals;
  for (std::int64_t n = 0; n < op.logits.shape.n; ++n) {
    const int label = op.labels[n];
    if (label == kNoLabel) {
      continue;
    }
    const Softmax softmax(op.logits, op.classes, n);
    const float loss = -softmax.log_probability(label);
    const int ahead = softmax.classes_ahead_of(label);
    totals.loss += loss;
    totals.top1 += !std::isnan(loss) && ahead < 1 ? 1 : 0;
    totals.top5 += !std::isnan(loss) && ahead < 5 ? 1 : 0;
    totals.samples += 1;
  }
}

}  // namespace convoy::kernels::cpu
