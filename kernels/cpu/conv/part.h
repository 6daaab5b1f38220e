// One part of a convolution, and the memory of the thread that takes it.
#pragma once

#include "kernels/cpu/conv/convolution.h"

namespace convoy::kernels::conv {

struct Rows {
  std::int64_t first, end;
};

// A range of panels.
struct Chunk {
  int first, end;
};

struct Part {
  int row_part, row_parts;
  Chunk panels;
  Problem problem;  // a weight gradient and the sums are this range of rows' own
  float* filter;    // these four as the Plan has room for them
  float* deep;
  float* wide;
  float* spare;
  // Whether this thread's last part had the same, and so left them prepared.
  bool same_panels, same_rows;

  // In whole blocks, as far as there are enough of them.
  Rows share_of(std::int64_t rows, int block_rows) const {
    const std::int64_t unit = rows >= std::int64_t{row_parts} * block_rows ? block_rows : 1;
    const auto start = [&](int part) {
      return std::min(ceil_div(rows, unit) * part / row_parts * unit, rows);
    };
    return {start(row_part), start(row_part + 1)};
  }
};

struct Block {
  std::int64_t first_row;
  int rows;
};

inline constexpr int kLineFloats = 16;
inline constexpr std::int64_t kNearFloats = 160
                                            << 10;  // of a filter that stays in the second cache
inline constexpr int kLongestBlock = 256;
inline constexpr int kLongestRun = 8;  // of a line's pixels, in registers

// A stride of an odd number of cache lines, so that a column does not fall into a few cache sets.
constexpr std::int64_t staggered(std::int64_t floats) {
  return (ceil_div<std::int64_t>(floats, kLineFloats) | 1) * kLineFloats;
}

// These are of the instruction set in use.
int vector_lanes();
int widest_panel();
void run_direct(const Plan& plan, const Part& part);
void run_direct_wgrad(const Plan& plan, const Part& part);
void run_winograd(const Plan& plan, const Part& part);
void run_grouped(const Plan& plan, const Part& part);
void run_depthwise(const Plan& plan, const Part& part);

}  // namespace convoy::kernels::conv
