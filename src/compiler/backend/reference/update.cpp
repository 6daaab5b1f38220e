#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/backend/reference/reference_ops.h"

namespace convoy::reference {

void run(const Convert& op, const Memory& memory) { memory.write(op.to, memory.read(op.from)); }

void run(const Blend& op, const Memory& memory) {
  const StepState step = op.step ? memory.record<StepState>(op.step) : StepState{};
  if (step.skipped != 0) {
    return;
  }
  Values values = memory.read(op.from);
  const Values old = memory.read(op.to);
  const double age = step.updates - std::max(op.warm_up_after, 0.0);
  const bool copies = op.step && age <= 1;
  const bool warms = op.warm_up_after >= 0 && (1 + age) / (10 + age) < op.keep;
  const double keep = warms ? (1 + age) / (10 + age) : op.keep;
  const double gain = warms ? 1 - keep : op.gain;
  for (std::size_t i = 0; i < values.size() && !copies; ++i) {
    values[i] = gain * values[i] + (keep == 0 ? 0 : keep * old[i]);
  }
  memory.write(op.to, values);
}

void run(const SumSquares& op, const Memory& memory) {
  const Values values = memory.read(op.values);
  memory.write(op.sum, {std::inner_product(values.begin(), values.end(), values.begin(), 0.0)});
}

void run(const FindOverflow& op, const Memory& memory) {
  if (!std::ranges::all_of(memory.read(op.gradients), [](double g) { return std::isfinite(g); })) {
    memory.record<StepState>(op.step).overflow = 1;
  }
}

void run(const DecideStep& op, const Memory& memory) {
  const StepState before = memory.record<StepState>(op.step);
  StepState after = before;
  after.loss = memory.read(op.loss)[0];
  after.stop = memory.read(op.stop_votes)[0] != 0 ? 1 : 0;
  after.overflow = 0;
  after.unscale = 1 / before.loss_scale;
  const double norm = op.squares ? std::sqrt(memory.read(op.squares)[0]) * after.unscale : 0;
  const bool skip = before.overflow != 0 || !std::isfinite(after.loss) || !std::isfinite(norm);
  // As torch.nn.utils.clip_grad_norm_ has it.
  after.clip = op.squares && !skip ? std::min(op.optimizer.largest_norm / (norm + 1e-6), 1.0) : 1;
  after.skipped = skip ? 1 : 0;
  if (!skip) {
    after.updates = before.updates + 1;
    after.first_correction = 1 / (1 - std::pow(op.optimizer.beta1, after.updates));
    after.second_correction = 1 / std::sqrt(1 - std::pow(op.optimizer.beta2, after.updates));
  }
  if (op.scaling.dynamic) {
    const bool grow = !skip && before.clean_steps + 1 >= op.scaling.growth_interval;
    const double factor = (skip ? 0.5 : 1) * (grow ? 2 : 1);
    after.loss_scale = std::clamp(before.loss_scale * factor, op.scaling.floor, op.scaling.ceiling);
    after.clean_steps = skip || grow ? 0 : before.clean_steps + 1;
  }
  memory.record<StepState>(op.step) = after;
}

// The formulas are those of torch.optim.SGD, Adam and AdamW.
void run(const Update& op, const Memory& memory) {
  const StepState step = memory.record<StepState>(op.step);
  if (step.skipped != 0) {
    return;
  }
  const Optimizer& settings = op.optimizer;
  const double lr = memory.read(op.lr)[0] * op.lr_factor;
  double trust = 1;
  if (const Values squares = memory.read(op.squares);
      op.squares && squares[0] > 0 && squares[1] > 0) {
    const double gradient_norm = std::sqrt(squares[1]) * step.unscale * step.clip;
    trust = settings.trust /
            ((gradient_norm + settings.eps) / std::sqrt(squares[0]) + settings.weight_decay);
  }
  const Values gradients = memory.read(op.gradients);
  Values weights = memory.read(op.weights);
  Values first = memory.read(op.first);
  Values second = memory.read(op.second);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    double g = gradients[i] * step.unscale * step.clip;
    if (settings.kind == OptimizerKind::adamw) {
      weights[i] -= lr * settings.weight_decay * weights[i];
    } else {
      g = trust * (g + settings.weight_decay * weights[i]);
    }
    if (settings.kind != OptimizerKind::sgd) {
      first[i] = settings.beta1 * first[i] + (1 - settings.beta1) * g;
      second[i] = settings.beta2 * second[i] + (1 - settings.beta2) * g * g;
      g = first[i] * step.first_correction /
          (std::sqrt(second[i]) * step.second_correction + settings.eps);
    } else if (op.first) {
      first[i] = settings.momentum * first[i] + g;
      g = settings.nesterov ? g + settings.momentum * first[i] : first[i];
    }
    weights[i] -= lr * g;
  }
  memory.write(op.weights, weights);
  memory.write(op.first, first);
  memory.write(op.second, second);
  memory.write(op.copy, memory.read(op.weights));
}

void run(const CommitStats& op, const Memory& memory) {
  if (memory.record<StepState>(op.step).skipped == 0) {
    memory.write(op.running, memory.read(op.pending));
  }
}

}  // namespace convoy::reference
