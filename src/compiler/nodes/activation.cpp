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
  const auto& [x, scale, shift] = step.value().affine;
  step.add(Activate{x, scale, shift, step.make_output(), activation});
}

void ActivationNode::backward(Lowering& step, const Tensor& dy) const {
  const auto& [x, scale, shift] = step.value().affine;
  const Tensor dz = step.like(dy);
  step.add(ActivateGrad{dy, x, scale, shift, dz, activation});
  give_through_coefficients(step, dz, {}, {step.value()});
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
