// A convolution of any window as matrix products. A row of the matrix is one pixel's window, and is
// copied together only a block at a time, if at all.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/direct.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "kernels/cpu/conv/windows-inl.h"
#include "kernels/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {
namespace {

// Results leave the first cache so many rows at a time, unless the filter's panel is too deep to be
// read for each such strip.
constexpr int kStripRows = 24;
constexpr int kDeepestForStrips = 512;

// Some rows of a product on their way to the target.
struct Results {
  const float* values;
  int rows, width, stride;
  void* target;
  const std::int64_t* places;  // of the rows
  int column;
  std::int64_t ahead;  // to the same place in the next block
  bool streams;
};

template <class T, Ending kEnding, int kVectors = kPanelVectors>
HWY_NOINLINE void put_results(const Results& given, Moments* all_moments) {
  if constexpr (kVectors > 1) {
    if (given.stride < kVectors * kLanes) {
      put_results<T, kEnding, kVectors - 1>(given, all_moments);
      return;
    }
  }
  const Results results = given;
  const Lanes last = lanes_of(results.width - (kVectors - 1) * kLanes);
  Moments moments[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors && kEnding == Ending::measures; ++v) {
    moments[v] = all_moments[v];
    moments[v].expect(load(results.values + std::ptrdiff_t{v} * kLanes), results.rows);
  }
  const float* from = results.values;
  for (int row = 0; row < results.rows; ++row, from += std::ptrdiff_t{kVectors} * kLanes) {
    T* to = static_cast<T*>(results.target) + results.column + results.places[row];
#pragma GCC unroll 4
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      put<T, kEnding>(load(from + v * kLanes), to + v * kLanes, v + 1 < kVectors ? Lanes{} : last,
                      moments[v], results.streams, results.ahead);
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < kVectors && kEnding == Ending::measures; ++v) {
    all_moments[v] = moments[v];
  }
}

// What the passes share.
class Direct {
 protected:
  Direct(const Plan& plan, const Part& part, int phase)
      : plan_(plan),
        part_(part),
        p_(part.problem),
        lattice_(Lattice::of(p_, phase)),
        pairs_(plan.method == Method::direct_bf16),
        per_word_(pairs_ ? 2 : 1),
        outputs_(p_.w.shape.n / p_.groups()),
        window_(p_.w.shape.index(1, 0, 0)) {}

  void for_each_block(auto visit) const {
    const Rows rows = part_.share_of(lattice_.rows(), plan_.block_rows);
    for (std::int64_t row = rows.first; row < rows.end; row += plan_.block_rows) {
      visit(Block{row, static_cast<int>(std::min<std::int64_t>(plan_.block_rows, rows.end - row))},
            row == rows.first);
    }
  }

  float* filter_of(const Chunk& chunk, int index) const {
    return part_.filter + (index - chunk.first) * plan_.panel_room;
  }

  // Of `count` elements from `first` on, for each of the chunk's groups.
  Gathering gathering_of(const Chunk& chunk, int first, int count) const {
    const int first_group = plan_.panel(chunk.first).group;
    const int groups = plan_.panel(chunk.end - 1).group + 1 - first_group;
    const std::int64_t group_words = round_up(plan_.words(count + kLanes), kLanes);
    return {lattice_.source.shape.c / p_.groups(),
            first_group,
            groups,
            first,
            count,
            group_words * per_word_,
            staggered(groups * group_words) * per_word_};
  }

  // The pixels that follow those which a block reads, for fetching ahead.
  std::pair<const float*, std::int64_t> after(const Block& block, const Tensor& map) const {
    const double floats_each =
        static_cast<double>(map.bytes()) / static_cast<double>(sizeof(float) * lattice_.rows());
    const auto floats = [&](std::int64_t rows) {
      return static_cast<std::int64_t>(floats_each * static_cast<double>(rows));
    };
    const std::int64_t below = lattice_.down.taps / 2 * std::int64_t{lattice_.across.count};
    return {static_cast<const float*>(map.data) + floats(block.first_row + block.rows + below),
            floats(block.rows)};
  }

  const Plan& plan_;
  const Part& part_;
  const Problem& p_;
  Lattice lattice_;
  bool pairs_;
  int per_word_;
  int outputs_;          // of a group
  std::int64_t window_;  // elements
};

// Forward, or one phase of the data gradient.
class Filtering : Direct {
 public:
  Filtering(const Plan& plan, const Part& part, int phase)
      : Direct(plan, part, phase),
        depth_(lattice_.taps() * (lattice_.source.shape.c / p_.groups())) {
    with_ending(p_, [&]<class T, Ending kEnding>() { put_results_ = put_results<T, kEnding>; });
  }

  void run() const {
    if (depth_ == 0 && p_.accumulate) {
      return;
    }
    const Chunk& chunk = part_.panels;
    const bool has_filter = part_.same_panels && Lattice::phases(p_) == 1;
    for (int index = chunk.first; index < chunk.end && !has_filter; ++index) {
      pack_filter(plan_.panel(index), filter_of(chunk, index));
    }
    for_each_block([&](const Block& block, bool /*is_first*/) { apply_filter(chunk, block); });
  }

 private:
  void pack_filter(const Panel& panel, float* to) const {
    const Tensor& w = p_.w;
    const int stride = round_up(panel.width, kLanes);
    if (p_.pass == ConvPass::forward) {
      const std::int64_t first = (panel.group * outputs_ + panel.first) * window_;
      pack_columns({w.data, w.type, first, window_, panel.width, depth_}, pairs_, to, stride,
                   part_.spare);
      return;
    }
    for (int r = 0; r < lattice_.down.taps; ++r) {
      for (int s = 0; s < lattice_.across.taps;
           ++s, to += std::int64_t{plan_.words(outputs_)} * stride) {
        const std::int64_t first = w.shape.index(panel.group * outputs_, lattice_.down.weights[r],
                                                 lattice_.across.weights[s], panel.first);
        pack_rows({w.data, w.type, first, window_, outputs_, panel.width}, pairs_, to, stride);
      }
    }
  }

  // Where the block's pixels lie in the target, and the one after them.
  void find_places(const Block& block, std::int64_t* places) const {
    const auto& [source, target, down, across] = lattice_;
    const bool is_dense = down.targets.step == 1 && across.targets.step == 1;
    const std::int64_t step = std::int64_t{across.targets.step} * target.shape.c;
    Walker pixel(lattice_, block.first_row);
    for (int row = 0; row <= block.rows; pixel.x = pixel.width - 1, pixel.next()) {
      const int end =
          is_dense ? block.rows + 1 : std::min(row + pixel.width - pixel.x, block.rows + 1);
      std::int64_t place =
          target.shape.index(pixel.n, down.targets[pixel.y], across.targets[pixel.x]);
      for (; row < end; ++row, place += step) {
        places[row] = place;
      }
    }
  }

  void apply_filter(const Chunk& chunk, const Block& block) const {
    std::int64_t places[kLongestBlock + 1];
    find_places(block, places);
    const Tensor& source = lattice_.source;
    Gathering rows = gathering_of(chunk, 0, depth_);
    const float* matrix = part_.deep;
    if (p_.prologue.present) {
      activate_rows(
          p_, {source.data, source.type, block.first_row * depth_, depth_, block.rows, depth_},
          pairs_, part_.deep, rows.row_stride);
    } else if (lattice_.is_plain() && (pairs_ || source.type == DType::f32)) {
      rows = {.group_stride = depth_, .row_stride = source.shape.c};
      matrix =
          static_cast<const float*>(source.data) + block.first_row * source.shape.c / per_word_;
    } else if (depth_ > 0) {
      gather_windows(lattice_, block, rows, pairs_, part_.deep);
    }
    Product product{.rows = block.rows,
                    .depth = plan_.words(depth_),
                    .a_row = rows.row_stride / per_word_,
                    .a_step = 1,
                    .c = part_.wide,
                    .pairs = pairs_,
                    .c_is_near = true};
    // A filter that fits the second cache stays there, and all its panels fetch the next block.
    const auto [next, next_floats] = after(block, source);
    const bool near = (chunk.end - chunk.first) * plan_.panel_room <= kNearFloats;
    const std::int64_t share = ceil_div<std::int64_t>(next_floats, chunk.end - chunk.first);
    for (int index = chunk.first; index < chunk.end; ++index) {
      const Panel panel = plan_.panel(index);
      product.a = matrix + (panel.group - rows.first_group) * rows.group_stride / per_word_;
      product.b = filter_of(chunk, index);
      product.b_step = product.c_row = product.columns = round_up(panel.width, kLanes);
      if (near) {
        product.ahead = next + (index - chunk.first) * share;
        product.ahead_floats = share;
        product.fetches_all = true;
      } else {
        product.ahead = filter_of(chunk, index + 1 < chunk.end ? index + 1 : chunk.first);
        product.ahead_floats = product.depth * product.b_step;
      }
      apply_panel(product, panel, places);
    }
  }

  void apply_panel(Product product, const Panel& panel, const std::int64_t* places) const {
    const int rows = product.rows;
    const int strip = product.depth > kDeepestForStrips
                          ? rows
                          : std::min(rows, kStripRows * (kPanelVectors * kLanes / product.columns));
    const int column = panel.group * plan_.columns + panel.first;
    product.ahead_floats = ceil_div<std::int64_t>(product.ahead_floats, ceil_div(rows, strip));
    Moments moments[kPanelVectors];
    if (depth_ == 0) {
      std::fill_n(product.c, strip * product.columns, 0.0F);
    }
    for (int row = 0; row < rows; row += strip) {
      product.rows = std::min(strip, rows - row);
      if (depth_ > 0) {
        multiply(product);
      }
      put_results_({product.c, product.rows, panel.width, product.columns, lattice_.target.data,
                    places + row, column, places[rows] - places[0], streams_},
                   moments);
      product.a += strip * product.a_row;
      product.ahead += product.ahead_floats;
    }
    for (int c = 0; p_.sums && c < panel.width; c += kLanes) {
      moments[c / kLanes].add_to(p_, column + c, panel.width - c);
    }
  }

  int depth_;
  bool streams_ = should_stream(matrix_of(lattice_.target)) && plan_.columns % kLanes == 0;
  void (*put_results_)(const Results&, Moments*) = nullptr;
};

// The weight gradient. A product's rows are a group's filters, and its depth is a block's pixels.
class Learning : Direct {
 public:
  Learning(const Plan& plan, const Part& part) : Direct(plan, part, 0) {}

  void run() const {
    const Chunk& chunk = part_.panels;
    for_each_block(
        [&](const Block& block, bool is_first) { add_to_filter(chunk, block, is_first); });
    for (int k = 0; k < outputs_; ++k) {
      for (int index = chunk.first; index < chunk.end; ++index) {
        const Panel panel = plan_.panel(index);
        write_floats(filter_of(chunk, index) + std::int64_t{k} * round_up(panel.width, kLanes),
                     panel.width, p_.w.type, p_.w.data,
                     (panel.group * outputs_ + k) * window_ + panel.first);
      }
    }
  }

 private:
  // Leaves the block's windows in `wide`, as words. Their strides then count words.
  Gathering pack_windows(const Chunk& chunk, const Block& block) const {
    const Tensor& x = p_.x;
    const Panel last = plan_.panel(chunk.end - 1);
    const int first = plan_.panel(chunk.first).first;
    Gathering rows = gathering_of(chunk, first, last.first + last.width - first);
    Slab slab{part_.spare, x.type, 0, rows.row_stride, block.rows};
    if (lattice_.is_plain() && rows.groups == 1) {
      slab = {x.data,
              x.type,
              block.first_row * x.shape.c + rows.first_group * rows.channels + first,
              x.shape.c,
              block.rows,
              rows.count};
      if (p_.prologue.present) {
        activate_rows(p_, slab, pairs_, pairs_ ? part_.spare : part_.wide, rows.row_stride);
        if (!pairs_) {
          return rows;
        }
        slab = {part_.spare, x.type, 0, rows.row_stride, block.rows, rows.count};
      }
    } else if (pairs_) {
      gather_windows(lattice_, block, rows, true, part_.spare);
      slab.columns =
          static_cast<int>((rows.groups - 1) * rows.group_stride) + round_up(rows.count, kLanes);
    } else {
      gather_windows(lattice_, block, rows, false, part_.wide);
      return rows;
    }
    rows.row_stride = staggered(slab.columns);
    pack_rows(slab, pairs_, part_.wide, rows.row_stride);
    return rows;
  }

  void add_to_filter(const Chunk& chunk, const Block& block, bool is_first) const {
    const Tensor& dy = p_.y;
    const Gathering windows = pack_windows(chunk, block);
    const std::int64_t dy_stride = staggered(std::int64_t{windows.groups} * outputs_);
    pack_rows({dy.data, dy.type,
               block.first_row * dy.shape.c + std::int64_t{windows.first_group} * outputs_,
               dy.shape.c, block.rows, windows.groups * outputs_},
              pairs_, part_.deep, dy_stride);
    // The panels share the fetching of the next block, and a single one takes it in two halves.
    std::pair<const float*, std::int64_t> next[] = {after(block, p_.x), after(block, dy)};
    if (lattice_.is_plain() && plan_.chunks() > 2) {
      next[0].second = 0;  // most of it is other chunks'
    }
    const int panels = chunk.end - chunk.first;
    const int halves = panels == 1 && block.rows > 2 ? 2 : 1;
    const int turns = panels * halves;
    const int for_x =
        std::clamp(static_cast<int>(turns * next[0].second / (next[0].second + next[1].second + 1)),
                   1, std::max(turns - 1, 1));
    const int depth = plan_.words(block.rows);
    for (int turn = 0; turn < turns; ++turn) {
      const int index = chunk.first + turn / halves;
      const Panel panel = plan_.panel(index);
      const int group = panel.group - windows.first_group;
      const int width = round_up(panel.width, kLanes);
      const int done = turn % halves * (depth / 2);
      const auto& [ahead, floats] = next[turn < for_x ? 0 : 1];
      const auto share = ceil_div<std::int64_t>(floats, turn < for_x ? for_x : turns - for_x);
      multiply({outputs_, width, turn % halves + 1 < halves ? depth / 2 : depth - done,
                part_.deep + done * dy_stride + std::int64_t{group} * outputs_, 1, dy_stride,
                part_.wide + done * windows.row_stride + group * windows.group_stride +
                    panel.first - windows.first,
                windows.row_stride, filter_of(chunk, index), width, !is_first || done > 0,
                ahead + (turn < for_x ? turn : turn - for_x) * share, share, pairs_, true});
    }
  }
};

}  // namespace

void direct_part(const Plan& plan, const Part& part) {
  if (part.problem.pass == ConvPass::wgrad) {
    Learning(plan, part).run();
    return;
  }
  for (int phase = 0; phase < Lattice::phases(part.problem); ++phase) {
    Filtering(plan, part, phase).run();
  }
  hwy::FlushStream();
}

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::conv {

HWY_EXPORT(direct_part);

void run_direct(const Plan& plan, const Part& part) {
  HWY_DYNAMIC_DISPATCH(direct_part)(plan, part);
}

}  // namespace convoy::kernels::conv
#endif
