#include "compiler/plan/cost.h"

#include "compiler/plan/conv_problem.h"
#include "kernels/ops/walk.h"

namespace convoy {

namespace {

template <class... Kinds>
bool holds_any(const Op& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}

std::int64_t bytes_beyond(const Tensor& tensor, std::int64_t rows) {
  const auto row_bytes =
      static_cast<std::int64_t>(tensor ? tensor.bytes() : 0) / tensor.shape.rows();
  return std::max<std::int64_t>(tensor.shape.rows() - rows, 0) * row_bytes;
}

// What an operation declares and does not touch.
std::int64_t bytes_skipped(const Op& op) {
  if (const auto* augment = std::get_if<Augment>(&op)) {
    const Shape& stored = augment->images.shape;
    return bytes_beyond(augment->images, std::int64_t{augment->y.shape.n} * stored.h * stored.w);
  }
  if (const auto* pivot = std::get_if<FindPivot>(&op)) {
    return bytes_beyond(pivot->input.x, FindPivot::kRows);
  }
  if (const auto* some = std::get_if<Subsample>(&op)) {
    return bytes_beyond(some->x, some->y.shape.rows());
  }
  if (const auto* some = std::get_if<SubsampleGrad>(&op)) {
    const std::int64_t rows = some->dy.shape.rows();
    return 2 * bytes_beyond(some->dx, rows) + bytes_beyond(some->mask, rows);
  }
  if (const auto* fold = std::get_if<FoldScaleGrad>(&op); fold != nullptr && !fold->gamma) {
    return bytes_beyond(fold->w, 0);
  }
  if (const auto* update = std::get_if<Update>(&op)) {  // a skipped step keeps the copy
    return bytes_beyond(update->copy, 0);
  }
  const std::optional<ConvProblem> product = product_of(op);
  if (!product || (product->pass == ConvPass::dgrad && !product->accumulate)) {
    return 0;
  }
  if (product->x.overlaps(product->y)) {
    return bytes_beyond(product->x, 0);
  }
  // A stride may leave out pixels.
  return (product->accumulate ? 2 : 1) *
         bytes_beyond(product->x, product->y.shape.rows() * product->geometry.window.taps());
}

}  // namespace

Cost cost_of(const Op& op) {
  Cost cost;
  for (const auto& [tensor, access] : uses_of(op)) {
    cost.bytes += tensor.bytes() * (access == Access::update ? 2 : 1);
  }
  cost.bytes -= bytes_skipped(op);
  if (const auto conv = product_of(op)) {
    cost.flops = 2 * static_cast<double>(conv->y.shape.rows() * conv->w.elements());
  }
  if (holds_any<BnStats, ConvStats, BnGradReduce, BiasGrad, CrossEntropy, ElementLoss, SumSquares,
                Squeeze, ActivateGradReduce, ExciteGradReduce, LayerNormGrad, MatmulWgrad>(op)) {
    cost.launches = 2;  // sums have two stages
  }
  if (const auto sums = []<class Kind>(const Kind&) { return kernels::Sums<Kind>; };
      std::visit(sums, op)) {
    cost.launches = 2;
  }
  return cost;
}

Cost cost_of(const Program& program) {
  Cost total{.launches = 0};
  for (const Instruction& instruction : program.instructions) {
    const Cost cost = cost_of(instruction.op);
    total.flops += cost.flops;
    total.bytes += cost.bytes;
    total.launches += cost.launches;
  }
  return total;
}

}  // namespace convoy
