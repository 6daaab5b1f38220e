// Hands a convolution's parts to the threads, and adds up what they summed apart.
#include <algorithm>
#include <functional>

#include "kernels/cpu/conv/part.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"

namespace convoy::kernels::conv {
namespace {

template <class T>
T* partial_of(const Plan& plan, const Operands& operands, std::int64_t row_part) {
  return reinterpret_cast<T*>(operands.scratch + row_part * plan.partial_bytes());
}

Part part_of(const Plan& plan, const Operands& operands, std::int64_t index) {
  const std::int64_t down = index / plan.column_parts;
  const auto across = static_cast<int>(index % plan.column_parts);
  const auto row = [&](std::int64_t part) {
    return plan.rows / plan.row_unit * part / plan.row_parts * plan.row_unit;
  };
  const auto column = [&](int part) {
    return std::min(
        ceil_div(plan.columns, plan.column_unit) * part / plan.column_parts * plan.column_unit,
        plan.columns);
  };
  Part part{row(down), row(down + 1), column(across), column(across + 1), operands};
  part.filter = partial_of<float>(plan, operands, plan.row_parts) + index * plan.thread_room();
  part.deep = part.filter + plan.filter_room;
  part.wide = part.deep + plan.deep_room;
  part.spare = part.wide + plan.wide_room;
  if (operands.sums != nullptr) {
    part.operands.sums = partial_of<double>(plan, operands, down);
  } else if (plan.problem.pass == ConvPass::wgrad && down > 0) {
    part.operands.w = partial_of<float>(plan, operands, down);
  }
  return part;
}

}  // namespace

void run(const Plan& plan, const Operands& operands) {
  const int sums = operands.sums != nullptr ? 2 * plan.columns : 0;
  for (int part = 0; part < plan.row_parts; ++part) {
    std::fill_n(partial_of<double>(plan, operands, part), sums, 0.0);
  }
  cpu::parallel_ranges(std::int64_t{plan.row_parts} * plan.column_parts, plan.rows * plan.columns,
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t index = begin; index < end; ++index) {
                           (plan.tile > 0 ? run_winograd : run_direct)(
                               plan, part_of(plan, operands, index));
                         }
                       });
  std::fill_n(operands.sums, sums, 0.0);
  for (int part = 0; part < plan.row_parts; ++part) {
    std::transform(operands.sums, operands.sums + sums, partial_of<double>(plan, operands, part),
                   operands.sums, std::plus{});
    if (plan.problem.pass == ConvPass::wgrad && part > 0) {
      cpu::accumulate(DType::f32, operands.w, partial_of<float>(plan, operands, part),
                      plan.problem.w.elements());
    }
  }
}

}  // namespace convoy::kernels::conv
