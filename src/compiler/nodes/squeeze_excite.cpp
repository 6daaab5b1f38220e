#include "compiler/nodes/squeeze_excite.h"

#include "compiler/nodes/activation.h"
#include "compiler/nodes/affine.h"

namespace convoy {

void SqueezeNode::forward(Lowering& step) const {
  step.add("squeeze", Squeeze{{step.value().affine, activation}, step.make_output()});
}

void ExciteNode::forward(Lowering& step) const {
  step.add("excite",
           Activate{{step.value().affine, activation}, step.make_output(), step.input(1)});
}

// dy waits as z's gradient, where nothing can add to it in place, until the squeeze's is known too.
void ExciteNode::backward(Lowering& step, const Tensor& dy) const {
  const Value& z = step.value();
  const Tensor& gate = step.input(1);
  const auto sums = [&] { return z.mean ? step.by_channel(dy.shape.n) : Tensor{}; };
  const ExciteGradReduce op{dy,     {z.affine, activation}, step.like(gate),
                            z.mean, {sums(), sums()},       {sums(), sums()}};
  step.add("excite", op);
  step.give(0, dy);
  step.give(1, op.dgate);
  step.saved_by(2) = {gate, op.weighted.plain, op.weighted.centred, op.bare.plain, op.bare.centred};
}

void SqueezeNode::backward(Lowering& step, const Tensor& dy) const {
  const Value& z = step.value();
  const std::vector<Tensor>& saved = step.saved();
  const Tensor gated = step.take_terms(false);
  const ActivateGrad op{.dy = gated,
                        .input = {z.affine, activation},
                        .norm = gradient_through(step, z),
                        .gate = saved[0],
                        .dmean = dy};
  if (z.mean) {
    step.add(z.owner, SqueezeGradReduce{{saved[1], saved[2]},
                                        {saved[3], saved[4]},
                                        op.gate,
                                        dy,
                                        z.inv_std,
                                        op.norm.dgamma,
                                        op.norm.dbeta,
                                        1 / static_cast<double>(kernels::pixels_of(gated))});
  }
  give_through_activation(step, op);
}

}  // namespace convoy
