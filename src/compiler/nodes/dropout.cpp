#include "compiler/nodes/dropout.h"

#include <cmath>

#include "compiler/nodes/kinds.h"
#include "compiler/plan/lowering.h"

namespace convoy {
namespace {

void give_scaled(Lowering& step, const Tensor& dy, const Tensor& mask, double factor) {
  const Tensor dx = step.like(dy);
  step.add("gradient", Scale{dy, mask, dx, factor});
  step.give(0, dx);
}

struct ScaleNode final : Operator {
  double factor = 1;

  Nature nature() const override { return {.by_channel = true}; }
  toml::table describe() const override {
    return toml::table{{"type", "scale"}, {"factor", factor}};
  }
  void forward(Lowering& step) const override {
    step.add("scale", Scale{step.input(), {}, step.make_output(), factor});
  }
  void backward(Lowering& step, const Tensor& dy) const override {
    give_scaled(step, dy, {}, factor);
  }
};

void add_dropout(Draft& draft, std::optional<double> fallback, bool whole_samples) {
  draft.entry.allow({"p"});
  const double probability = draft.entry.number("p", fallback);
  if (probability < 0 || probability >= 1) {
    draft.entry.refuse("p is a probability: give at least 0, and less than 1", "p");
  }
  if (probability > 0) {
    draft.add(DropoutNode(probability, whole_samples));
  }
}

}  // namespace

void DropoutNode::forward(Lowering& step) const {
  if (!step.training()) {
    step.output().affine.x = step.input();
    return;
  }
  const char* label = whole_samples ? "drop path" : "dropout";
  const Tensor kept = step.mask_for(step.input());
  step.add(label, DrawMask{step.pass().state.batch.cursor, kept, step.pass().micro.first,
                           step.next_stream(), probability, whole_samples});
  step.add(label, Scale{step.input(), kept, step.make_output(), 1 / (1 - probability)});
  step.saved() = {kept};
}

void DropoutNode::backward(Lowering& step, const Tensor& dy) const {
  give_scaled(step, dy, step.saved().front(), 1 / (1 - probability));
}

void read_dropout(Draft& draft) { add_dropout(draft, 0.5, false); }

void read_drop_path(Draft& draft) { add_dropout(draft, std::nullopt, true); }

void read_scale(Draft& draft) {
  draft.entry.allow({"factor"});
  ScaleNode node;
  node.factor = draft.entry.number("factor");
  if (!std::isnormal(static_cast<float>(node.factor))) {
    draft.entry.refuse("factor must be finite, and not 0", "factor");
  }
  if (node.factor != 1) {
    draft.add(node);
  }
}

}  // namespace convoy
