// Group norm, and layer norm over each pixel's channels.
#include <algorithm>
#include "compiler/nodes/affine.h"

#include "compiler/nodes/kinds.h"

namespace convoy {
namespace {

struct GroupNormNode final : Operator {
  int groups = 0;  // none for a layer norm
  double epsilon = 0;
  double initial = 1;

  Nature nature() const override { return {.follows = Nature::Follows::a_filter}; }

  Shape infer(Shapes inputs) const override {
    if (groups > 0 && inputs[0].c % groups != 0) {
      throw InputError("{} channels do not make {} equal groups; change one of the two",
                       inputs[0].c, groups);
    }
    return inputs[0];
  }

  std::vector<Parameter> parameters(Shapes inputs) const override {
    return {Parameter::by_channel(".weight", inputs[0].c, Distribution::constant(initial)),
            Parameter::by_channel(".bias", inputs[0].c, {})};
  }

  void forward(Lowering& step) const override {
    const Tensor& weights = step.pass().state.weights;
    const Tensor& x = step.input();
    const Tensor mean = statistic(step);
    const Tensor inv_std = statistic(step);
    step.add(step.node().name, Mean{x, mean, span(x)});
    step.add(step.node().name, GnInvStd{x, mean, inv_std, span(x), epsilon});
    step.add(step.node().name, GnApply{x, mean, inv_std, step.part(weights, ".weight"),
                                       step.part(weights, ".bias"), step.make_output()});
    step.saved() = {mean, inv_std};
  }

  void backward(Lowering& step, const Tensor& dy) const override {
    const StateLayout& state = step.pass().state;
    const std::string& name = step.node().name;
    const Tensor& x = step.input();
    const Tensor mean = step.saved()[0];
    const Tensor inv_std = step.saved()[1];
    step.add(name, GnParamGrad{dy, x, mean, inv_std, step.part(state.gradients, ".weight"),
                               step.part(state.gradients, ".bias")});
    if (step.wants()) {
      const Tensor gamma = step.part(state.weights, ".weight");
      const Tensor slope = statistic(step);
      const Tensor offset = statistic(step);
      const Tensor dx = step.like(x);
      step.add(name, GnGradMeans{dy, x, mean, inv_std, gamma, slope, offset, span(x)});
      step.add(name, GnGradApply{dy, x, mean, inv_std, gamma, slope, offset, dx});
      step.give(0, dx);
    }
  }

 private:
  int span(const Tensor& x) const { return x.channels() / std::max(groups, 1); }

  // A group's value stands at each of its channels.
  Tensor statistic(Lowering& step) const {
    const Shape& x = step.input().shape;
    const Pass& pass = step.pass();
    return groups > 0
               ? step.by_channel(x.n)
               : pass.program.add_tensor(master_type(pass.config.precision), {x.n, x.h, x.w, 1});
  }
};

void add_norm(Draft& draft, int groups) {
  GroupNormNode norm;
  norm.groups = groups;
  norm.epsilon = read_epsilon(draft.entry);
  norm.initial = draft.entry.number("initial", 1);
  draft.add(norm);
}

}  // namespace

void read_group_norm(Draft& draft) {
  draft.entry.allow({"groups", "eps", "initial"});
  add_norm(draft, draft.entry.integer("groups", 1, kMostLayerChannels));
}

void read_layer_norm(Draft& draft) {
  draft.entry.allow({"eps", "initial"});
  add_norm(draft, 0);
}

}  // namespace convoy
