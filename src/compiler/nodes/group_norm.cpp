#include "compiler/nodes/group_norm.h"

#include <algorithm>

#include "compiler/nodes/affine.h"
#include "compiler/nodes/kinds.h"

namespace convoy {
namespace {

int span_of(const Tensor& x, int groups) { return x.channels() / std::max(groups, 1); }

// A group's value stands at each of its channels.
Tensor statistic(Lowering& step, int groups) {
  const Shape& x = step.value().affine.x.shape;
  const Pass& pass = step.pass();
  return groups > 0
             ? step.by_channel(x.n)
             : pass.program.add_tensor(master_type(pass.config.precision), {x.n, x.h, x.w, 1});
}

void add_norm(Draft& draft, int groups) {
  GroupNormNode norm;
  norm.groups = groups;
  norm.epsilon = read_epsilon(draft.entry);
  norm.initial = draft.entry.number("initial", 1);
  draft.add(norm);
}

}  // namespace

Shape GroupNormNode::infer(Shapes inputs) const {
  if (groups > 0 && inputs[0].c % groups != 0) {
    throw InputError("{} channels do not make {} equal groups; change one of the two", inputs[0].c,
                     groups);
  }
  return inputs[0];
}

std::vector<Parameter> GroupNormNode::parameters(Shapes inputs) const {
  return {Parameter::by_channel(".weight", inputs[0].c, Distribution::constant(initial)),
          Parameter::by_channel(".bias", inputs[0].c, {})};
}

void GroupNormNode::forward(Lowering& step) const {
  const std::string& name = step.node().name;
  const Tensor gamma = step.part(step.pass().state.weights, ".weight");
  const Tensor beta = step.part(step.pass().state.weights, ".bias");
  const Tensor mean = statistic(step, groups);
  const Tensor inv_std = statistic(step, groups);
  step.saved() = {mean, inv_std};
  if (fused) {
    const Affine& input = step.value().affine;
    step.add(name, LayerNorm{input.x, input.shift, gamma, beta, mean, inv_std, step.make_output(),
                             epsilon});
    return;
  }
  const Tensor& x = step.input();
  step.add(name, Mean{x, mean, span_of(x, groups)});
  step.add(name, GnInvStd{x, mean, inv_std, span_of(x, groups), epsilon});
  step.add(name, GnApply{x, mean, inv_std, gamma, beta, step.make_output()});
}

void GroupNormNode::backward(Lowering& step, const Tensor& dy) const {
  const StateLayout& state = step.pass().state;
  const std::string& name = step.node().name;
  const auto& [x, no_scale, bias] = step.value().affine;
  const Tensor mean = step.saved()[0];
  const Tensor inv_std = step.saved()[1];
  const Tensor gamma = step.part(state.weights, ".weight");
  const Tensor dgamma = step.part(state.gradients, ".weight");
  const Tensor dbeta = step.part(state.gradients, ".bias");
  const Tensor dx = step.wants() ? step.like(x) : Tensor{};
  if (fused) {
    const Tensor dbias =
        bias ? state.part(state.gradients, step.value().owner + ".bias") : Tensor{};
    step.add(name, LayerNormGrad{dy, x, bias, gamma, mean, inv_std, dgamma, dbeta, dbias, dx});
  } else {
    step.add(name, GnParamGrad{dy, x, mean, inv_std, dgamma, dbeta});
  }
  if (!fused && dx) {
    const Tensor slope = statistic(step, groups);
    const Tensor offset = statistic(step, groups);
    step.add(name, GnGradMeans{dy, x, mean, inv_std, gamma, slope, offset, span_of(x, groups)});
    step.add(name, GnGradApply{dy, x, mean, inv_std, gamma, slope, offset, dx});
  }
  step.give(0, dx);
}

void read_group_norm(Draft& draft) {
  draft.entry.allow({"groups", "eps", "initial"});
  add_norm(draft, draft.entry.integer("groups", 1, kMostLayerChannels));
}

void read_layer_norm(Draft& draft) {
  draft.entry.allow({"eps", "initial"});
  add_norm(draft, 0);
}

}  // namespace convoy
