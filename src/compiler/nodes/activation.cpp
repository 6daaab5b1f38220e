#include "compiler/nodes/activation.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/nodes/affine.h"
#include "compiler/nodes/kinds.h"

namespace convoy {
namespace {

// In the order of Function.
constexpr std::array<std::string_view, 8> kActivationTypes = {
    "relu", "relu6", "leaky_relu", "silu", "gelu", "hardswish", "sigmoid", "hardsigmoid"};

}  // namespace

void ReluNode::forward(Lowering& step) const {
  step.saved() = {apply_coefficients(step, step.value().affine, {}, true)};
}

void ReluNode::backward(Lowering& step, const Tensor& dy) const {
  give_through_coefficients(step, dy, step.saved().front(), {step.value()});
}

toml::table ActivationNode::describe() const {
  return toml::table{{"type", kActivationTypes.at(static_cast<int>(activation.function))},
                     {"slope", activation.negative_slope}};
}

void ActivationNode::forward(Lowering& step) const {
  if (deferred) {
    step.output() = step.value();
    step.output().activation = activation;
    return;
  }
  step.add(Activate{{step.value().affine, activation}, step.make_output()});
}

void ActivationNode::backward(Lowering& step, const Tensor& dy) const {
  const Value& z = step.value();
  const ActivateGrad op{dy, {z.affine, activation}, gradient_through(step, z)};
  if (z.mean) {
    step.add(z.owner, ActivateGradReduce{dy, op.input, op.norm});
  }
  give_through_activation(step, op);
}

void give_through_activation(Lowering& step, ActivateGrad op) {
  const Value& z = step.value();
  if (!z.mean) {
    step.add(op);
    give_through_coefficients(step, op.norm.dx, {}, {z});
    return;
  }
  NormGrads norms{op.norm};
  sum_over_ranks(step, z.owner, norms);
  op.norm = norms.front();
  op.count = step.pass().normalised_count(op.dy.shape);
  op.terms = step.take_groups(z.source);
  step.add(z.owner, op);
  step.give(0, op.norm.dx);
}

void read_activation(Draft& draft) {
  const std::string type = lower_case(draft.entry.text("type"));
  draft.entry.allow(std::vector<std::string>(type == "leaky_relu" ? 1 : 0, "slope"));
  if (type == "relu") {
    draft.add(ReluNode());
    return;
  }
  ActivationNode node;
  const auto index = std::ranges::find(kActivationTypes, type) - kActivationTypes.begin();
  node.activation = {static_cast<Function>(index), draft.entry.number("slope", 0.01)};
  draft.add(node);
}

}  // namespace convoy
