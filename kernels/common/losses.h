// The losses that take each output by itself, for training's kernels and for evaluation.
#pragma once

#include <cmath>

#include "base/task.h"
#include "kernels/common/host_device.h"

namespace convoy::kernels {

template <class T>
struct LossAndSlope {
  T loss;
  T slope;  // its derivative by the output
};

// Binary cross-entropy of a logit, or the focal loss. `positive` is PyTorch's pos_weight.
template <class T>
CONVOY_HOST_DEVICE LossAndSlope<T> logistic_loss(const Loss& loss, T logit, T target, T positive) {
  const T small = std::exp(-std::fabs(logit));
  const T yes = (logit >= 0 ? 1 : small) / (1 + small);
  const T no = (logit >= 0 ? small : 1) / (1 + small);
  const T tail = std::log1p(small);
  const T entropy = positive * target * (tail + (logit < 0 ? -logit : 0)) +
                    (1 - target) * (tail + (logit > 0 ? logit : 0));
  const T slope = (1 - target) * yes - positive * target * no;
  if (loss.kind == LossKind::bce) {
    return {entropy, slope};
  }
  const auto alpha = static_cast<T>(loss.alpha);
  const auto gamma = static_cast<T>(loss.gamma);
  const T miss = yes * (1 - target) + no * target;
  const T focus =
      std::pow(miss, gamma) * (alpha < 0 ? 1 : alpha * target + (1 - alpha) * (1 - target));
  const T sharpening = miss > 0 ? gamma * yes * no * (1 - 2 * target) / miss : 0;
  return {focus * entropy, focus * (slope + entropy * sharpening)};
}

// Of any kind but LossKind::ce.
template <class T>
CONVOY_HOST_DEVICE LossAndSlope<T> element_loss(const Loss& loss, T output, T target,
                                                T positive = 1) {
  if (loss.kind < LossKind::mse) {
    return logistic_loss(loss, output, target, positive);
  }
  const T error = output - target;
  const T size = std::fabs(error);
  const T sign = error > 0 ? 1 : error < 0 ? -1 : 0;
  const auto delta = static_cast<T>(loss.delta);
  if (loss.kind == LossKind::mse) {
    return {error * error, 2 * error};
  }
  if (loss.kind == LossKind::l1) {
    return {size, sign};
  }
  return size <= delta ? LossAndSlope<T>{error * error / 2, error}
                       : LossAndSlope<T>{delta * (size - delta / 2), delta * sign};
}

}  // namespace convoy::kernels
