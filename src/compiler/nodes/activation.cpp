#include "compiler/nodes/activation.h"

#include <map>

#include "base/text.h"
#include "compiler/nodes/affine.h"
#include "compiler/nodes/kinds.h"

namespace convoy {

void ReluNode::forward(Lowering& step) const {
  step.saved() = {apply_coefficients(step, step.value().affine, {}, true)};
}

void ReluNode::backward(Lowering& step, const Tensor& dy) const {
  give_through_coefficients(step, dy, step.saved().front(), {step.value()});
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
  using enum Function;
  const std::map<std::string, Function> functions = {{"relu6", relu6},
                                                     {"leaky_relu", leaky_relu},
                                                     {"silu", silu},
                                                     {"gelu", gelu},
                                                     {"hardswish", hardswish},
                                                     {"sigmoid", sigmoid},
                                                     {"hardsigmoid", hardsigmoid}};
  const std::string type = lower_case(draft.entry.text("type"));
  draft.entry.allow(std::vector<std::string>(type == "leaky_relu" ? 1 : 0, "slope"));
  if (type == "relu") {
    draft.add(ReluNode());
    return;
  }
  ActivationNode node;
  node.activation = {functions.at(type), draft.entry.number("slope", 0.01)};
  draft.add(node);
}

}  // namespace convoy
