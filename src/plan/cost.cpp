#include "plan/cost.h"

#include "plan/conv_problem.h"

namespace convoy {

Cost cost_of(const Op& op) {
  Cost cost;
  for (const auto& [tensor, access] : uses_of(op)) {
    cost.bytes += tensor.bytes() * (access == Access::update ? 2 : 1);
  }
  if (const auto conv = conv_problem(op)) {
    cost.flops = 2 * static_cast<double>(conv->y.shape.rows() * conv->w.elements());
  }
  return cost;
}

}  // namespace convoy
