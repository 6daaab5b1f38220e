// Our own fp32 convolutions for the CPU: as one matrix product, or by Winograd's minimal filtering.
//
// x is [N, H, W, C], w is [K, R, S, C] and y is [N, P, Q, K], without groups. Nothing may alias.
// The result depends on the shapes, the instruction set and the number of threads, and on nothing
// else.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/shape.h"

namespace convoy::kernels::conv {

struct Problem {
  ConvPass pass = ConvPass::forward;
  Shape x, w, y;
  int stride = 1;
  int pad = 0;
  bool accumulate = false;  // onto dx
};

// The tensors have their forward names: in a backward pass, some of them are gradients.
struct Operands {
  float* x;
  float* w;
  float* y;
  double* sums;  // if not null, [2, K]: each channel's sum over y, then its sum of squares
  std::byte* scratch;
};

// How one convolution is cut up. A row is an output pixel, or a Winograd tile. Columns are what
// vectors run along: the output's channels, or in a weight gradient the input's.
//
// Each thread takes a range of rows and a range of columns, and prepares its own copy of whatever
// it needs, so that threads meet only at the end. It takes the columns a chunk at a time, whose
// filter stays in a cache, and within that the rows a block at a time.
struct Plan {
  Problem problem;
  int tile = 0;  // Winograd's outputs a side, or 0
  std::int64_t rows = 0;
  int columns = 0;
  int depth = 0;              // the other extent of the filter, seen as a matrix
  std::int64_t row_unit = 1;  // that threads do not split
  int column_unit = 0;
  int row_parts = 1;
  int column_parts = 1;
  int block_rows = 0;
  int chunk_columns = 0;

  // In floats, for each thread.
  std::size_t filter_room = 0;
  std::size_t deep_room = 0;  // a block with all its depth
  std::size_t wide_room = 0;  // a block with some columns
  std::size_t spare_room = 0;

  int positions() const { return tile == 0 ? 1 : (tile + 2) * (tile + 2); }
  std::size_t thread_room() const { return filter_room + deep_room + wide_room + spare_room; }
  // What each range of rows adds up apart: the statistics, or a weight gradient.
  std::size_t partial_bytes() const;
  std::size_t scratch_bytes() const {
    return row_parts * (column_parts * thread_room() * sizeof(float) + partial_bytes());
  }
};

// Whether x, as it lies, is the matrix that a direct convolution multiplies.
constexpr bool is_plain_product(const Problem& problem) {
  const auto& [pass, x, w, y, stride, pad, accumulate] = problem;
  return pad == 0 && ((w.h == 1 && w.w == 1 && stride == 1) || (w.h == x.h && w.w == x.w));
}

// Whether the channels fill this processor's vectors.
bool is_supported(const Problem& problem);
// The tile that costs least, by a rule of the shapes: 4, 2, or 0 for no Winograd.
int best_tile(const Problem& problem);
Plan make_plan(const Problem& problem, int tile, int threads);
void run(const Plan& plan, const Operands& operands);

}  // namespace convoy::kernels::conv
