// The rules by which a convolution is cut up. They look at shapes alone, so that runs repeat.
#include <algorithm>
#include <limits>

#include "kernels/cpu/conv/part.h"

namespace convoy::kernels::conv {
namespace {

// A thread's filter may fill this much of the last cache, and is read cheaply up to the second.
constexpr std::int64_t kChunkFloats = std::int64_t{1200} << 10;
constexpr std::int64_t kNearFloats = std::int64_t{160} << 10;
constexpr std::int64_t kBlockFloats = std::int64_t{64} << 10;
constexpr int kRowMultiple = 24;  // of the rows that a product keeps in registers
constexpr std::int64_t kLongestBlock = 96;

// Preparing a row costs as much as multiplying it by so many columns, and a column likewise.
constexpr int kRowCost = 12;
constexpr int kColumnCost = 40;

std::int64_t count_tiles(const Problem& problem, int tile) {
  const Shape& output = problem.pass == ConvPass::dgrad ? problem.x : problem.y;
  return std::int64_t{output.n} * ceil_div(output.h, tile) * ceil_div(output.w, tile);
}

void set_extents(Plan& plan) {
  const auto& [pass, x, w, y, stride, pad, accumulate] = plan.problem;
  const int inputs = plan.tile > 0 ? w.c : w.h * w.w * w.c;
  plan.rows = plan.tile > 0 ? count_tiles(plan.problem, plan.tile) : y.rows();
  plan.columns = pass == ConvPass::forward ? w.n : round_up(inputs, vector_lanes());
  plan.depth = pass == ConvPass::forward ? inputs : w.n;
  plan.column_unit = panel_columns();
  if (plan.tile == 0 && pass == ConvPass::dgrad && !is_plain_product(plan.problem)) {
    // Windows overlap, so an image has one writer.
    plan.row_unit = y.rows() / y.n;
    plan.column_unit = plan.columns;
  }
}

std::int64_t rows_of_part(const Plan& plan, int parts) {
  return ceil_div<std::int64_t>(plan.rows / plan.row_unit, parts) * plan.row_unit;
}

int columns_of_part(const Plan& plan, int parts) {
  return std::min(ceil_div(ceil_div(plan.columns, plan.column_unit), parts) * plan.column_unit,
                  plan.columns);
}

void share_out(Plan& plan, int threads) {
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (int across = 1; across <= std::min(threads, ceil_div(plan.columns, plan.column_unit));
       ++across) {
    const auto down =
        static_cast<int>(std::min<std::int64_t>(threads / across, plan.rows / plan.row_unit));
    const std::int64_t cost =
        (rows_of_part(plan, down) + kColumnCost) * (columns_of_part(plan, across) + kRowCost);
    if (cost < least) {
      least = cost;
      plan.row_parts = down;
      plan.column_parts = across;
    }
  }
}

// The equal pieces, each a multiple of `unit`, of which the fewest cover `whole`.
int even_piece(std::int64_t whole, std::int64_t most, int unit) {
  const std::int64_t pieces = ceil_div(whole, std::max<std::int64_t>(most / unit, 1) * unit);
  return static_cast<int>(std::min(round_up<std::int64_t>(ceil_div(whole, pieces), unit), whole));
}

void choose_blocks(Plan& plan) {
  const std::int64_t column_floats = std::int64_t{plan.positions()} * plan.depth;
  const std::int64_t rows = rows_of_part(plan, plan.row_parts);
  const int columns = columns_of_part(plan, plan.column_parts);
  plan.chunk_columns = even_piece(columns, kChunkFloats / column_floats, panel_columns());
  const int width = plan.problem.pass == ConvPass::wgrad ? plan.chunk_columns
                                                         : std::min(columns, panel_columns());
  const std::int64_t near_rows = kBlockFloats / plan.positions() / (plan.depth + width);
  // A filter that comes from afar must be used by many rows each time.
  const bool far = column_floats * plan.chunk_columns > kNearFloats;
  plan.block_rows = even_piece(rows,
                               far ? (rows <= 2 * kLongestBlock ? 2 : 1) * kLongestBlock
                                   : std::min(near_rows, kLongestBlock),
                               kRowMultiple);
}

void make_room(Plan& plan) {
  const auto& [pass, x, w, y, stride, pad, accumulate] = plan.problem;
  const std::size_t positions = plan.positions();
  const auto block_of = [&](int width) {
    return positions * staggered(plan.block_rows * staggered(width + kLineFloats));
  };
  plan.filter_room = positions * ceil_div(plan.chunk_columns, panel_columns()) *
                     staggered(std::int64_t{plan.depth} * panel_columns());
  plan.deep_room = block_of(plan.depth);
  plan.wide_room = block_of(pass == ConvPass::wgrad ? plan.chunk_columns : panel_columns());
  if (plan.tile > 0) {  // a row of zeros, or one panel of the filter before its transform
    plan.spare_room = staggered(std::max({x.w * x.c, y.w * y.c, 9 * plan.depth * panel_columns()}));
  }
}

}  // namespace

std::size_t Plan::partial_bytes() const {
  if (problem.pass == ConvPass::wgrad) {
    return row_parts > 1 ? round_up(problem.w.elements() * sizeof(float), kAlignment) : 0;
  }
  return round_up(2 * sizeof(double) * problem.y.c, kAlignment);
}

bool is_supported(const Problem& problem) {
  const int lanes = vector_lanes();
  return problem.x.c == problem.w.c &&
         (problem.pass == ConvPass::wgrad ||
          (problem.pass == ConvPass::forward ? problem.w.n : problem.w.c) % lanes == 0);
}

int best_tile(const Problem& problem) {
  const Shape& w = problem.w;
  if (w.h != 3 || w.w != 3 || problem.stride != 1 || problem.pad > 2 || w.c % vector_lanes() != 0 ||
      w.n % vector_lanes() != 0) {
    return 0;
  }
  const std::int64_t direct = 9 * (problem.y.rows() + kColumnCost / 2);
  const std::int64_t small = 16 * (count_tiles(problem, 2) + kColumnCost);
  const std::int64_t large = 36 * (count_tiles(problem, 4) + kColumnCost);
  return direct <= std::min(small, large) ? 0 : small <= large ? 2 : 4;
}

Plan make_plan(const Problem& problem, int tile, int threads) {
  Plan plan{problem, tile};
  set_extents(plan);
  share_out(plan, threads);
  choose_blocks(plan);
  make_room(plan);
  return plan;
}

}  // namespace convoy::kernels::conv
