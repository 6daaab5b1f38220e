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

double log_sigmoid(double x) {
  return x < 0 ? x - std::log1p(std::exp(x)) : -std::log1p(std::exp(-x));
}

// The loss of one output, and its derivative.
std::pair<double, double> element_term(const Loss& loss, double x, double y, double positive) {
  const double error = x - y;
  switch (loss.kind) {
    case LossKind::mse:
      return {error * error, 2 * error};
    case LossKind::l1:
      return {std::abs(error), error == 0 ? 0 : std::copysign(1.0, error)};
    case LossKind::huber: {
      const double capped = std::clamp(error, -loss.delta, loss.delta);
      return {capped * (error - capped / 2), capped};
    }
    default:
      break;
  }
  const double p = std::exp(log_sigmoid(x));
  const double q = std::exp(log_sigmoid(-x));
  const double entropy = -positive * y * log_sigmoid(x) - (1 - y) * log_sigmoid(-x);
  const double dentropy = (1 - y) * p - positive * y * q;
  if (loss.kind == LossKind::bce) {
    return {entropy, dentropy};
  }
  const double alpha = loss.alpha < 0 ? 1 : std::lerp(1 - loss.alpha, loss.alpha, y);
  const double miss = std::lerp(p, q, y);
  const double dfocus =
      miss == 0 ? 0 : loss.gamma * std::pow(miss, loss.gamma - 1) * p * q * (1 - 2 * y);
  return {alpha * std::pow(miss, loss.gamma) * entropy,
          alpha * (std::pow(miss, loss.gamma) * dentropy + dfocus * entropy)};
}

// A position's own.
Values unmixed_target(const ElementLoss& op, int position, const Memory& memory) {
  if (op.targets) {
    return memory.read(op.targets.samples(position, 1));
  }
  Values target(op.classes);
  target[memory.record<std::int32_t>(op.labels, position)] = 1;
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

void run(const ElementLoss& op, const Memory& memory) {
  const double loss_scale = memory.record<StepState>(op.step).loss_scale;
  const BatchTerms terms = memory.record<BatchTerms>(op.terms);
  const Values weights = op.class_weights ? memory.read(op.class_weights) : Values(op.classes, 1);
  double loss = 0;
  Values dlogits(op.dlogits.elements());
  for (int n = 0; n < op.logits.shape.n; ++n) {
    const Values row = row_of(op.logits, n, op.classes, memory);
    Values target = unmixed_target(op, n, memory);
    if (op.mixes()) {
      std::ranges::transform(
          target, unmixed_target(op, n + 1, memory), target.begin(),
          [&](double own, double partner) { return std::lerp(partner, own, terms.own_label); });
    }
    const double weight =
        op.labels ? std::inner_product(target.begin(), target.end(), weights.begin(), 0.0) : 1;
    const double share =
        weight * terms.loss_factor / op.global_batch / (op.function.sums ? 1 : op.classes);
    for (int c = 0; c < op.classes; ++c) {
      const double y = std::lerp(target[c], op.labels ? 1.0 / op.classes : 0.5, op.smoothing);
      const auto [value, slope] = element_term(op.function, row[c], y, op.labels ? 1 : weights[c]);
      loss += value * share;
      dlogits[op.dlogits.shape.index(n, 0, 0, c)] = slope * loss_scale * share;
    }
  }
  memory.write(op.loss, {loss});
  memory.write(op.dlogits, dlogits);
}

}  // namespace convoy::reference
