// The losses. Logits are too few to be worth vectors or threads.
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
      : logits_(logits), first_(sample * logits.shape.c), peak_(logit(0)) {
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

 private:
  float logit(int c) const { return read_float(logits_.type, logits_.data, first_ + c); }

  const Tensor& logits_;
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

void run(const ElementLoss& op) {
  const Matrix size = matrix_of(op.logits);
  const auto weight = static_cast<float>(op.step->loss_scale * sample_share(op));
  double loss = 0;
  for (std::int64_t n = 0; n < size.rows; ++n) {
    for (int c = 0; c < size.channels; ++c) {
      const std::int64_t at = n * size.channels + c;
      const LossAndSlope<float> term =
          c < op.classes ? term_of(op, n, c, read_float(op.logits.type, op.logits.data, at))
                         : LossAndSlope<float>{};
      loss += term.loss;
      write_float(term.slope * weight, op.dlogits.type, op.dlogits.data, at);
    }
  }
  *op.loss = static_cast<float>(loss * sample_share(op));
}

}  // namespace convoy::kernels::cpu
