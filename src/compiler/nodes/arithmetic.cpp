// Sums, products and maxima with broadcasting, and the tensors that they may take.
#include "compiler/nodes/arithmetic.h"

#include <algorithm>

#include "compiler/nodes/affine.h"
#include "compiler/nodes/kinds.h"

namespace convoy {
namespace {

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape both;
  for (const auto extent : {&Shape::h, &Shape::w, &Shape::c}) {
    both.*extent = std::max(a.*extent, b.*extent);
    if (a.*extent != b.*extent && std::min(a.*extent, b.*extent) != 1) {
      throw InputError(
          "{} and {} cannot be combined; make each of their sizes equal, or 1 in one of them",
          describe_map(a), describe_map(b));
    }
  }
  return both;
}

bool is_broadcast(const Lowering& step, int i) { return step.input_shape(i) != step.node().shape; }

// Gives input i the gradient dy * factor, summed over whatever that input was broadcast along.
void give_product(Lowering& step, int i, const Tensor& dy, const Tensor& factor) {
  if (!step.wants(i) || (!is_broadcast(step, i) && !factor)) {
    step.give(i, dy);
    return;
  }
  const Tensor dx = step.like(step.input(i));
  step.add(is_broadcast(step, i) ? Op(SumProducts{dy, factor, dx}) : Op(Multiply{dy, factor, dx}));
  step.give(i, dx);
}

struct MaximumNode final : Operator {
  Nature nature() const override { return {}; }
  toml::table describe() const override { return toml::table{{"type", "maximum"}}; }
  Shape infer(Shapes inputs) const override { return broadcast_shape(inputs[0], inputs[1]); }

  void forward(Lowering& step) const override {
    step.add(Maximum{step.input(0), step.input(1), step.make_output()});
  }

  void backward(Lowering& step, const Tensor& dy) const override {
    for (const int i : {0, 1}) {
      if (step.wants(i)) {
        const Tensor share = step.like(dy);
        step.add(MaximumShare{step.input(i), step.input(1 - i), share});
        give_product(step, i, dy, share);
      }
    }
  }
};

// A parameter as a value, which is the same for every sample. The node's name is the parameter's.
struct TensorNode final : Operator {
  Shape shape;
  double initial = 0;

  Nature nature() const override { return {}; }
  toml::table describe() const override { return toml::table{{"type", "tensor"}}; }
  Shape infer(Shapes /*inputs*/) const override { return shape; }
  std::vector<Parameter> parameters(Shapes /*inputs*/) const override {
    return {
        {"", Role::vector, shape, {shape.c, shape.h, shape.w}, Distribution::constant(initial)}};
  }

  void forward(Lowering& step) const override {
    step.add(Map{step.part(step.pass().state.weights, ""), step.make_output()});
  }

  void backward(Lowering& step, const Tensor& dy) const override {
    step.add(SumProducts{dy, {}, step.part(step.pass().state.gradients, "")});
  }
};

// Of more than two values, two at a time.
template <class Kind>
void add_pairwise(Draft& draft) {
  draft.entry.allow({});
  const std::vector<int> all = draft.node.inputs;
  draft.node.inputs = {all.front()};
  for (std::size_t i = 1; i < all.size(); ++i) {
    draft.node.inputs.push_back(all[i]);
    draft.add(Kind());
  }
}

}  // namespace

Shape AddNode::infer(Shapes inputs) const { return broadcast_shape(inputs[0], inputs[1]); }

void AddNode::forward(Lowering& step) const {
  if (is_broadcast(step, 0) || is_broadcast(step, 1)) {
    step.add(Add{step.input(0), step.input(1), step.make_output()});
  } else {
    step.saved() = {apply_coefficients(step, step.value(0).affine, step.value(1).affine, relu)};
  }
}

void AddNode::backward(Lowering& step, const Tensor& dy) const {
  if (is_broadcast(step, 0) || is_broadcast(step, 1)) {
    give_product(step, 0, dy, {});
    give_product(step, 1, dy, {});
  } else {
    give_through_coefficients(step, dy, step.saved().front(), {step.value(0), step.value(1)});
  }
}

Shape MultiplyNode::infer(Shapes inputs) const { return broadcast_shape(inputs[0], inputs[1]); }

void MultiplyNode::forward(Lowering& step) const {
  step.add(Multiply{step.input(0), step.input(1), step.make_output()});
}

void MultiplyNode::backward(Lowering& step, const Tensor& dy) const {
  give_product(step, 0, dy, step.input(1));
  give_product(step, 1, dy, step.input(0));
}

std::vector<Parameter> LayerScaleNode::parameters(Shapes inputs) const {
  return {Parameter::by_channel("", inputs[0].c, Distribution::constant(initial))};
}

void LayerScaleNode::forward(Lowering& step) const {
  step.add(Multiply{step.input(), step.part(step.pass().state.weights, ""), step.make_output()});
}

void LayerScaleNode::backward(Lowering& step, const Tensor& dy) const {
  const StateLayout& state = step.pass().state;
  step.add(SumProducts{dy, step.input(), step.part(state.gradients, "")});
  give_product(step, 0, dy, step.part(state.weights, ""));
}

void read_add(Draft& draft) { add_pairwise<AddNode>(draft); }

void read_multiply(Draft& draft) { add_pairwise<MultiplyNode>(draft); }

void read_maximum(Draft& draft) { add_pairwise<MaximumNode>(draft); }

void read_tensor(Draft& draft) {
  constexpr std::int64_t kMostElements = 1 << 24;
  const Entry& entry = draft.entry;
  entry.allow_only({"type", "name", "same_rate", "shape", "initial"});
  const std::vector<int> sizes = entry.integers("shape", 1, kMostLayerChannels);
  if (sizes.size() != 3 || Shape{1, sizes[1], sizes[2], sizes[0]}.elements() > kMostElements) {
    entry.refuse(
        fmt::format("give shape = [channels, rows, columns], of up to {} elements", kMostElements),
        "shape");
  }
  TensorNode node;
  node.shape = {1, sizes[1], sizes[2], sizes[0]};
  node.initial = entry.number("initial", 0);
  draft.node.inputs.clear();
  draft.add(node);
}

void read_layer_scale(Draft& draft) {
  draft.entry.allow({"initial"});
  LayerScaleNode node;
  node.initial = draft.entry.number("initial", 1e-6);
  draft.add(node);
}

}  // namespace convoy
