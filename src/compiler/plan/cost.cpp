#include "compiler/plan/cost.h"

#include "compiler/plan/conv_problem.h"
#include "kernels/ops/walk.h"

namespace convoy {

namespace {

template <class... Kinds>
bool holds_any(const Op& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}

}  // namespace

Cost cost_of(const Op& op) {
  Cost cost;
  for (const auto& [tensor, access] : uses_of(op)) {
    cost.bytes += tensor.bytes() * (access == Access::update ? 2 : 1);
  }
  if (const auto conv = conv_problem(op)) {
    cost.flops = 2 * static_cast<double>(conv->y.shape.rows() * conv->w.elements());
  }
  if (holds_any<BnStats, ConvStats, BnGradReduce, BiasGrad, CrossEntropy, Score, SumSquares,
                Squeeze, ActivateGradReduce, ExciteGradReduce, LayerNormGrad>(op)) {
    cost.launches = 2;  // sums have two stages
  }
  if (const auto sums = []<class Kind>(const Kind&) { return kernels::Sums<Kind>; };
      std::visit(sums, op)) {
    cost.launches = 2;
  }
  if (const auto* augment = std::get_if<Augment>(&op)) {  // it reads only the images that it picks
    const Shape& stored = augment->images.shape;
    cost.bytes -= (stored.rows() - augment->y.shape.rows()) * stored.c *
                  static_cast<std::int64_t>(size_of(augment->images.type));
  }
  return cost;
}

}  // namespace convoy
