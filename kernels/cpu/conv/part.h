// One thread's part of a convolution.
#pragma once

#include "kernels/cpu/conv/convolution.h"

namespace convoy::kernels::conv {

struct Part {
  std::int64_t first_row, end_row;
  int first_column, end_column;
  Operands operands;  // a weight gradient and the sums are this range of rows' own
  float* filter;      // these four as the Plan has room for them
  float* deep;
  float* wide;
  float* spare;
};

// Some of a part's rows and columns.
struct Block {
  std::int64_t first_row;
  int rows;
  int first_column;
  int columns;
};

inline constexpr int kLineFloats = 16;

// A stride of an odd number of cache lines, so that a column does not fall into a few cache sets.
constexpr std::int64_t staggered(std::int64_t floats) {
  return (ceil_div<std::int64_t>(floats, kLineFloats) | 1) * kLineFloats;
}

// These are of the instruction set in use.
int vector_lanes();
int panel_columns();
void run_direct(const Plan& plan, const Part& part);
void run_winograd(const Plan& plan, const Part& part);

}  // namespace convoy::kernels::conv
