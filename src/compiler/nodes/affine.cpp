#include "compiler/nodes/affine.h"

#include <algorithm>

#include "compiler/nodes/kinds.h"

namespace convoy {
namespace {

// Two norms share one pass over dy for their sums, and one for their inputs' gradients.
void through_norms(Lowering& step, const Tensor& dy, const Tensor& mask,
                   const std::vector<Value>& values, const Tensor& masked) {
  NormGrads norms;
  std::vector<int> places;
  for (int i = 0; i < std::ssize(values); ++i) {
    if (const Value& own = values[i]; own.mean) {
      norms.at(places.size()) = gradient_through(step, own);
      places.push_back(i);
    }
  }
  const std::string& label = values[places.front()].owner;
  step.add(label, BnGradReduce{dy, mask, norms});
  sum_over_ranks(step, label, norms);
  step.add(label, BnGradApply{dy, mask, norms, step.pass().normalised_count(dy.shape), masked});
  for (std::size_t i = 0; i < places.size(); ++i) {
    step.give(places[i], norms.at(i).dx);
  }
}

}  // namespace

NormGrad gradient_through(Lowering& step, const Value& own) {
  const StateLayout& state = step.pass().state;
  const auto part = [&](const char* ending) {
    return own.mean ? state.part(state.gradients, own.owner + ending) : Tensor{};
  };
  return {own.affine.x,           own.mean,        own.inv_std,
          own.affine.scale,       part(".weight"), part(".bias"),
          step.like(own.affine.x)};
}

// It sums a copy, since the gradients themselves are summed with their bucket. A norm's two
// gradients mostly lie side by side.
void sum_over_ranks(Lowering& step, const std::string& label, NormGrads& norms) {
  const Tensor& room = step.pass().state.norm_gradients;
  if (!room) {
    return;
  }
  std::int64_t used = 0;
  for (NormGrad& norm : norms) {
    if (norm.mean) {
      const std::int64_t channels = norm.dgamma.elements();
      const Tensor copy = room.slice(used, 2 * channels);
      if (norm.dgamma.end() == norm.dbeta.offset) {
        step.add(label, Blend{norm.dgamma.slice(0, 2 * channels), copy});
      } else {
        step.add(label, Blend{norm.dgamma, copy.slice(0, channels)});
        step.add(label, Blend{norm.dbeta, copy.slice(channels, channels)});
      }
      norm.dgamma = copy.slice(0, channels);
      norm.dbeta = copy.slice(channels, channels);
      used += 2 * channels;
    }
  }
  step.add(label, AllReduce{room.slice(0, used)});
}

Tensor sums_for(Lowering& step, int width) {
  const Shape shape{.n = 2, .c = width};
  const Tensor& shared = step.pass().state.norm_sums;
  return shared ? shared.view(0, shape) : step.pass().program.add_tensor(DType::f64, shape);
}

Tensor apply_coefficients(Lowering& step, const Affine& main, const Affine& residual, bool relu) {
  const Tensor y = step.make_output();
  const Tensor mask = relu && step.differentiates() ? step.mask_for(y) : Tensor{};
  step.add(BnApply{main, residual, relu, y, mask});
  return mask;
}

// Whichever operation reads dy first also writes it masked, if any value needs that.
void give_through_coefficients(Lowering& step, const Tensor& dy, const Tensor& mask,
                               const std::vector<Value>& values) {
  std::vector<int> others;
  for (int i = 0; i < std::ssize(values); ++i) {
    if (!values[i].mean && (values[i].affine.shift || step.wants(i))) {
      others.push_back(i);
    }
  }
  const Tensor masked = mask && !others.empty() ? step.like(dy) : dy;
  bool is_masked = !mask || others.empty();
  if (std::ranges::any_of(values, [](const Value& own) { return static_cast<bool>(own.mean); })) {
    through_norms(step, dy, mask, values, is_masked ? Tensor{} : masked);
    is_masked = true;
  }
  for (const int i : others) {
    if (const Value& own = values[i]; own.affine.shift) {
      const StateLayout& state = step.pass().state;
      const Tensor dbias = state.part(state.gradients, own.owner + ".bias");
      step.add(own.owner, is_masked ? BiasGrad{.dy = masked, .dbias = dbias}
                                    : BiasGrad{dy, mask, masked, dbias});
    } else if (!is_masked) {
      step.add("gradient", Scale{dy, mask, masked});
    }
    is_masked = true;
    step.give(i, masked);
  }
}

void AffineNode::forward(Lowering& step) const {
  const Value own = coefficients(step);
  if (deferred) {
    step.output() = own;
  } else {
    apply_coefficients(step, own.affine, {}, false);
    step.saved() = {own.affine.scale, own.affine.shift, own.mean, own.inv_std};
  }
}

void AffineNode::backward(Lowering& step, const Tensor& dy) const {
  if (deferred) {
    step.give(0, dy);
    return;
  }
  const std::vector<Tensor>& saved = step.saved();
  give_through_coefficients(
      step, dy, {}, {{{step.input(), saved[0], saved[1]}, step.node().name, saved[2], saved[3]}});
}

Nature BiasNode::nature() const {
  return {.follows = Nature::Follows::always, .filters = true, .by_channel = true};
}

std::vector<Parameter> BiasNode::parameters(Shapes inputs) const {
  return {Parameter::by_channel(".bias", inputs[0].c, initial)};
}

Value BiasNode::coefficients(Lowering& step) const {
  return {{.x = step.input(), .shift = step.part(step.pass().state.weights, ".bias")},
          step.node().name};
}

Nature BatchNormNode::nature() const {
  return {.follows = Nature::Follows::a_filter, .by_channel = true};
}

std::vector<Parameter> BatchNormNode::parameters(Shapes inputs) const {
  const int channels = inputs[0].c;
  return {
      Parameter::by_channel(".weight", channels, Distribution::constant(initial)),
      Parameter::by_channel(".bias", channels, {}),
      Parameter::by_channel(".running_mean", channels, {}, Role::statistic),
      Parameter::by_channel(".running_var", channels, Distribution::constant(1), Role::statistic)};
}

NormState BatchNormNode::state_of(const StateLayout& state, const std::string& name) const {
  return {state.part(state.weights, name + ".weight"),
          state.part(state.weights, name + ".bias"),
          state.part(state.running, name + ".running_mean"),
          state.part(state.running, name + ".running_var"),
          epsilon,
          momentum};
}

NormFinish BatchNormNode::finish(Lowering& step, const std::string& name,
                                 const Tensor& sums) const {
  const auto& [config, state, micro, program] = step.pass();
  NormFinish own{step.pass().normalised_count(step.node().shape),
                 state_of(state, name),
                 state.part(state.pending, name + ".running_mean"),
                 state.part(state.pending, name + ".running_var"),
                 step.by_channel(),
                 step.by_channel(),
                 step.by_channel(),
                 step.by_channel()};
  if (own.count < 2) {
    throw InputError(
        "{} would normalise a single value, since a rank has one sample and the map is 1x1; "
        "give each rank at least two samples a step{}",
        name, config.micro_batches > 1 ? " for each of its micro-batches" : "");
  }
  if (micro.index > 0) {
    own.norm.running_mean = own.pending_mean;
    own.norm.running_var = own.pending_var;
  }
  if (state.norm_sums) {
    step.add(name, AllReduce{sums});
  }
  step.add(name, BnFinalize{sums, own});
  return own;
}

Value BatchNormNode::coefficients(Lowering& step) const {
  const std::string& name = step.node().name;
  const Tensor& x = step.input();
  const int source = step.node().inputs.front();
  if (!step.training()) {
    const BnFold fold{state_of(step.pass().state, name), step.by_channel(), step.by_channel()};
    step.add(name, fold);
    return {.affine = {x, fold.scale, fold.shift}, .owner = name, .source = source};
  }
  Tensor sums = step.value().sums;
  if (!sums) {
    sums = sums_for(step, x.shape.c);
    step.add(name, BnStats{x, sums});
  }
  const NormFinish own = finish(step, name, sums);
  return {{x, own.scale, own.shift}, name, own.mean, own.inv_std, {}, source};
}

double read_epsilon(const Entry& entry) {
  const double epsilon = entry.number("eps", kNormEpsilon);
  if (epsilon < 1e-12 || epsilon > 1) {
    entry.refuse("eps keeps a norm from dividing by zero; give from 1e-12 to 1", "eps");
  }
  return epsilon;
}

void read_batch_norm(Draft& draft) {
  const Entry& entry = draft.entry;
  entry.allow({"eps", "momentum", "initial"});
  BatchNormNode norm;
  norm.epsilon = read_epsilon(entry);
  norm.momentum = entry.number("momentum", kNormMomentum);
  norm.initial = entry.number("initial", 1);
  if (norm.momentum < 0 || norm.momentum > 1) {
    entry.refuse("momentum is a batch's share of the running statistics; give from 0 to 1",
                 "momentum");
  }
  draft.add(norm);
}

}  // namespace convoy
