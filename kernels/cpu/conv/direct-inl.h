// What the passes of a direct convolution share. A row of its matrix is one pixel's window, and is
// copied together only a block at a time, if at all.
#if defined(CONVOY_KERNELS_CONV_DIRECT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CONV_DIRECT_INL_H
#undef CONVOY_KERNELS_CONV_DIRECT_INL_H
#else
#define CONVOY_KERNELS_CONV_DIRECT_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/conv/windows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {

struct Memory {
  const float* first;
  std::int64_t floats;

  Memory part(std::int64_t index, std::int64_t parts) const {
    const std::int64_t each = ceil_div(floats, parts);
    return {first + index * each, each};
  }
};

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
  Memory after(const Block& block, const Tensor& map) const {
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

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
