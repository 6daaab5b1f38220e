// Launch shapes. They depend on sizes alone, so that sums are the same on every GPU.
#pragma once

#include <vector_types.h>

#include <algorithm>
#include <cstdint>

#include "kernels/ops/tensor.h"

namespace convoy::kernels::cuda {

// Where a kernel's __launch_bounds__ also gives a block count, ptxas would otherwise spill
// registers to fit more blocks.
inline constexpr int kBlockThreads = 256;
inline constexpr int kWarpThreads = 32;
// Several times what the largest GPU holds at once; loops cover the rest.
inline constexpr int kMostBlocks = 4096;

struct Grid {
  dim3 blocks;
  dim3 threads;
};

// A thread takes at least this many items or rows. That spreads the cost of its set-up, and means
// that small cases test the same loops as large runs.
inline constexpr int kLeastEach = 2;

inline Grid flat_grid(std::int64_t items) {
  const std::int64_t blocks = ceil_div(items, std::int64_t{kBlockThreads} * kLeastEach);
  return {dim3(static_cast<unsigned>(std::min<std::int64_t>(blocks, kMostBlocks))),
          dim3(kBlockThreads)};
}

// For a matrix: x runs over channel groups and y over rows. A thread keeps its group, and so its
// coefficients, while it steps through at least `rows_each` rows. A warp reads adjacent memory.
inline Grid matrix_grid(const Matrix& size, int rows_each = kLeastEach,
                        int most_blocks = kMostBlocks) {
  const unsigned groups = size.channels / kChannelGroup;
  const unsigned across = ceil_div<unsigned>(groups, kWarpThreads);
  // Blocks side by side meet at a multiple of 32 bytes, which is what memory moves at a time.
  const unsigned width = across == 1 ? groups : round_up(ceil_div(groups, across), 2U);
  const unsigned height = kBlockThreads / width;
  const std::int64_t down = std::min<std::int64_t>(
      ceil_div(size.rows, std::int64_t{height} * rows_each), std::max(most_blocks / across, 1U));
  return {dim3(across, static_cast<unsigned>(down)), dim3(width, height)};
}

inline Grid pixel_grid(DType type, const Shape& shape) {
  return matrix_grid({type, shape.rows(), shape.c});
}

}  // namespace convoy::kernels::cuda
