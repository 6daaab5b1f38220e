// The rules by which a convolution is done and cut up. They look at shapes alone, so that runs
// repeat.
#include <algorithm>

#include "kernels/cpu/conv/lattice.h"
#include "kernels/cpu/conv/part.h"
#include "kernels/cpu/instructions.h"

namespace convoy::kernels::conv {
namespace {

// A thread's filter may fill this much of the last cache.
constexpr std::int64_t kChunkFloats = std::int64_t{1200} << 10;
constexpr std::int64_t kBlockFloats = std::int64_t{64} << 10;
constexpr int kRowMultiple = 24;  // of the rows that a product keeps in registers
constexpr std::int64_t kUsualBlock = 96;
// More parts than threads let a fast one help a slow one.
constexpr std::int64_t kMostPartsEach = 12;

// Preparing a row costs as much as multiplying it by so many columns, and a column likewise.
constexpr int kRowCost = 12;
constexpr int kColumnCost = 40;
// Of a part that has to prepare its columns for itself.
constexpr std::int64_t kFewestRows = std::int64_t{40} * kColumnCost;

constexpr int kNarrowGroup = 24;

bool is_depthwise(const Problem& p) { return p.w.shape.c == 1 && p.x.shape.c == p.y.shape.c; }

// The fewest groups that together have whole channel groups on both sides, and if possible whole
// vectors. Padding has seen to it that there are some.
int groups_to_merge(const Problem& p) {
  const int groups = p.groups();
  const int common = std::gcd(p.w.shape.c, p.w.shape.n / groups);
  const int least = kChannelGroup / std::gcd(common, kChannelGroup);
  const bool fills_half = least * common < vector_lanes() && groups % (2 * least) == 0;
  return groups == 1 || is_depthwise(p) ? 1 : fills_half ? 2 * least : least;
}

void reshape(Plan& plan) {
  auto& [pass, x, w, y, window, accumulate, sums, prologue, epilogue, dbias] = plan.problem;
  if (plan.problem.groups() == 1 && window == Window::of(x.shape.h, x.shape.w)) {
    for (Shape* shape : {&x.shape, &w.shape}) {
      *shape = {.n = shape->n, .c = shape->h * shape->w * shape->c};
    }
    window = {};
  }
  plan.merged = groups_to_merge(plan.problem);
  w.shape.c *= plan.merged;
}

std::int64_t count_tiles(const Problem& problem, int tile) {
  const Shape output = Lattice::of(problem).target.shape;
  return std::int64_t{output.n} * ceil_div(output.h, tile) * ceil_div(output.w, tile);
}

Method best_method(const Problem& p) {
  if (is_depthwise(p)) {
    return Method::depthwise;
  }
  const bool pairs = cpu::may_use_bf16 && p.x.type == DType::bf16 && vector_lanes() == 16;
  const int outputs = p.w.shape.n / p.groups();
  // Only the ring applies a prologue to groups or under a window, which groups that were merged
  // into one still have.
  const bool needs_ring = p.prologue.present && (p.groups() > 1 || p.window != Window{});
  if (needs_ring || (p.groups() > 1 && std::max(p.w.shape.c, outputs) <= kNarrowGroup)) {
    // A weight gradient would have to pair pixels, which lie apart in the ring.
    return pairs && p.pass != ConvPass::wgrad ? Method::grouped_bf16 : Method::grouped;
  }
  const Method direct = pairs ? Method::direct_bf16 : Method::direct;
  const int pad = p.window.rows.before;
  if (p.window != Window::of(3, 3, 1, pad) || pad > 2 || p.w.shape.c % vector_lanes() != 0 ||
      outputs % vector_lanes() != 0) {
    return direct;
  }
  // In tenths. Pairs halve the products, but a weight gradient has to make them first.
  const int cost = !pairs ? 10 : p.pass != ConvPass::wgrad ? 5 : 6;
  const std::int64_t plain = 9 * (p.y.shape.rows() + kColumnCost / 2) * cost / 10;
  const std::int64_t small = 16 * (count_tiles(p, 2) + kColumnCost);
  const std::int64_t large = 36 * (count_tiles(p, 4) + kColumnCost);
  return plain <= std::min(small, large) ? direct
         : small <= large                ? Method::winograd_2
                                         : Method::winograd_4;
}

// The equal pieces, each a multiple of `unit`, of which the fewest cover `whole`.
int even_piece(std::int64_t whole, std::int64_t most, int unit) {
  const std::int64_t pieces = ceil_div(whole, std::max<std::int64_t>(most / unit, 1) * unit);
  return static_cast<int>(round_up<std::int64_t>(ceil_div(whole, pieces), unit));
}

void set_extents(Plan& plan) {
  const Problem& p = plan.problem;
  const Lattice lattice = Lattice::of(p);
  const int outputs = p.w.shape.n / p.groups();
  int taps = 1;
  for (int phase = 0; plan.tile() == 0 && phase < Lattice::phases(p); ++phase) {
    taps = std::max(taps, Lattice::of(p, phase).taps());
  }
  plan.rows = plan.tile() > 0 ? count_tiles(p, plan.tile()) : lattice.rows();
  plan.columns = p.pass == ConvPass::forward ? outputs
                 : p.pass == ConvPass::dgrad ? p.w.shape.c
                                             : taps * p.w.shape.c;
  plan.depth = p.pass == ConvPass::forward ? taps * p.w.shape.c
               : p.pass == ConvPass::dgrad ? taps * outputs
                                           : outputs;
  // Two threads must not share a byte of a mask.
  const int unit = std::clamp(p.epilogue.mask ? kChannelGroup : 1, vector_lanes(), widest_panel());
  plan.panel_width = even_piece(plan.columns, widest_panel(), unit);
  plan.group_panels = ceil_div(plan.columns, plan.panel_width);
}

int panels_of_part(const Plan& plan, int parts) {
  return ceil_div(plan.panels() / plan.panel_unit(), parts) * plan.panel_unit();
}

// Into how many ranges the threads had best divide the panels. They divide the rows among the rest.
int threads_across(const Plan& plan) {
  const auto cost = [&](int across) {
    const auto down = std::min<std::int64_t>(plan.threads / across, plan.rows);
    return (ceil_div(plan.rows, down) + kColumnCost) *
           (panels_of_part(plan, across) * plan.panel_width + kRowCost);
  };
  int best = 1;
  for (int across = 2; across <= std::min(plan.threads, plan.panels() / plan.panel_unit());
       ++across) {
    best = cost(across) < cost(best) ? across : best;
  }
  return best;
}

// Each of so many threads' shares is cut further, into parts of at least so many rows.
void cut_rows(Plan& plan, int threads, std::int64_t least) {
  const std::int64_t shares = std::min<std::int64_t>(threads, plan.rows);
  const std::int64_t most =
      ceil_div<std::int64_t>(kMostPartsEach * plan.threads, shares * plan.chunks());
  plan.row_parts =
      static_cast<int>(shares * std::clamp<std::int64_t>(plan.rows / shares / least, 1, most));
}

int groups_in_chunk(const Plan& plan) { return ceil_div(plan.chunk_panels, plan.group_panels); }

void choose_parts(Plan& plan) {
  const bool learns = plan.problem.pass == ConvPass::wgrad;
  const bool grouped = plan.problem.groups() > 1;
  const int depth = learns ? plan.depth : plan.words(plan.depth);
  plan.panel_room = plan.positions() * staggered(std::int64_t{depth} * plan.panel_width);
  const auto panel_room = static_cast<std::int64_t>(plan.panel_room);
  const int across = threads_across(plan);
  std::int64_t most_panels = (grouped ? kNearFloats / 2 : kChunkFloats) / panel_room;
  if (learns && plan.tile() == 0 && plan.rows < 4 * kFewestRows * plan.threads) {
    most_panels = std::min<std::int64_t>(most_panels, 4);  // few rows make few parts
  }
  plan.chunk_panels = even_piece(panels_of_part(plan, across), most_panels, plan.panel_unit());
  const int down = ceil_div(plan.threads, plan.chunks());
  const int width = (learns ? plan.chunk_panels : 1) * plan.panel_width;
  const auto rows = ceil_div<std::int64_t>(plan.rows, down);
  const std::int64_t near_rows =
      kBlockFloats / plan.positions() / (groups_in_chunk(plan) * depth + width);
  // A filter that comes from afar must be used by many rows each time.
  const bool far = panel_room * plan.chunk_panels > kNearFloats;
  std::int64_t most =
      far ? (rows <= 2 * kUsualBlock ? 2 : 1) * kUsualBlock : std::min(near_rows, kUsualBlock);
  if (learns && plan.method == Method::direct_bf16) {
    most = std::min<std::int64_t>(2 * most, kLongestBlock);
  }
  plan.block_rows = even_piece(rows, most, kRowMultiple);
  const bool keeps_filter = !learns && Lattice::phases(plan.problem) == 1;
  cut_rows(plan, down, keeps_filter ? std::int64_t{2} * plan.block_rows : kFewestRows);
}

void make_room(Plan& plan) {
  const auto& [pass, x, w, y, window, accumulate, sums, prologue, epilogue, dbias] = plan.problem;
  const bool learns = pass == ConvPass::wgrad;
  const std::size_t positions = plan.positions();
  const auto block_of = [&](int width) {
    return positions *
           staggered(plan.block_rows * staggered(std::int64_t{groups_in_chunk(plan)} *
                                                 round_up(width + kLineFloats, kLineFloats)));
  };
  const int group_width = std::min(plan.chunk_panels, plan.group_panels) * plan.panel_width;
  plan.deep_room = block_of(plan.depth);
  plan.wide_room = learns ? block_of(group_width)
                          : positions * staggered(std::int64_t{plan.block_rows} * plan.panel_width);
  if (plan.tile() > 0) {  // a row of zeros, or one panel of the filter before its transform
    plan.spare_room = staggered(std::max(
        {x.shape.w * x.shape.c, y.shape.w * y.shape.c, 9 * plan.depth * plan.panel_width}));
  }
  // Some rows of the filter as floats, or a block's windows before they are paired.
  plan.spare_room +=
      learns && plan.method == Method::direct_bf16
          ? plan.wide_room
          : kChannelGroup * staggered(std::int64_t{plan.tile() > 0 ? 9 : 1} * plan.depth);
}

// Its filter is the one panel, a ring of lines of floats is `deep`, a weight gradient's latest
// sums are `wide`, and `spare` says where each row of taps begins.
void plan_ring(Plan& plan) {
  const Problem& p = plan.problem;
  const Lattice lattice = Lattice::of(p);
  const Axis& across = p.window.columns;
  plan.rows = std::int64_t{lattice.target.shape.n} * lattice.target.shape.h;
  cut_rows(plan, plan.threads,
           p.pass == ConvPass::wgrad ? ceil_div<std::int64_t>(kFewestRows, p.y.shape.w) : 14);
  const int groups = plan.method == Method::depthwise ? 1 : p.groups();
  plan.panel_room =
      staggered(std::int64_t{p.window.taps()} * (lattice.source.shape.c / p.groups()) * groups *
                round_up(lattice.target.shape.c / groups, kLineFloats));
  // It also takes one vector of the filter, padded, while that is transposed.
  plan.wide_room = std::max<std::size_t>(
      plan.panel_room, kLineFloats * staggered(p.w.shape.index(1, 0, 0) + kLineFloats));
  plan.spare_room = staggered(std::int64_t{4} * p.window.rows.size);
  plan.columns = lattice.source.shape.w + 2 * across.reach() + kLongestRun * across.stride;
  plan.deep_room = staggered(plan.words(lattice.source.shape.c)) * plan.columns *
                   std::min(p.window.rows.reach(), lattice.source.shape.h);
}

}  // namespace

std::size_t Plan::partial_bytes() const {
  if (problem.pass == ConvPass::wgrad) {
    const std::int64_t floats = problem.w.elements() + (problem.dbias ? problem.w.shape.n : 0);
    return row_parts > 1 ? round_up(floats * sizeof(float), kAlignment) : 0;
  }
  return round_up(2 * sizeof(double) * problem.y.shape.c, kAlignment);
}

Plan make_plan(const Problem& problem, int threads) {
  Plan plan{.problem = problem, .threads = threads};
  reshape(plan);
  plan.method = best_method(plan.problem);
  if (plan.has_ring()) {
    plan_ring(plan);
    return plan;
  }
  set_extents(plan);
  choose_parts(plan);
  make_room(plan);
  return plan;
}

}  // namespace convoy::kernels::conv
