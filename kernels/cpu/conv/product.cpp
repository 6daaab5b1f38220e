// The matrix product's inner loops.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/product.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "kernels/cpu/conv/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {
namespace {

constexpr int kDeepest = 512;  // so that b stays in the second-level cache

// Keeps kRows by kVectors sums in registers. They start from zero even when accumulating, which
// makes a long sum one of two stages.
template <int kRows, int kVectors>
HWY_INLINE void multiply_tile(const Product& p, int first_row, const float* ahead,
                              std::int64_t ahead_step) {
  const float* a = p.a + first_row * p.a_row;
  const float* b = p.b;
  float* c = p.c + first_row * p.c_row;
  const std::int64_t a_row = p.a_row;
  const std::int64_t c_row = p.c_row;
  Floats sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int m = 0; m < kRows; ++m) {
#pragma GCC unroll 4
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      sums[m][v] = splat(0);
      if (v * kLanes % kLineFloats == 0 && kVectors > 1) {
        __builtin_prefetch(c + m * c_row + v * kLanes, 1);
      }
    }
  }
  int left = p.depth;
  do {
    if (kVectors > 1) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_step;
    }
    Floats row[kVectors];
#pragma GCC unroll 4
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      row[v] = load(b + v * kLanes);
    }
#pragma GCC unroll 8
    for (int m = 0; m < kRows; ++m) {
      const Floats factor = hn::Set(Tag(), a[m * a_row]);
#pragma GCC unroll 4
      for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
        sums[m][v] = hn::MulAdd(row[v], factor, sums[m][v]);
      }
    }
    a += p.a_step;
    b += p.b_step;
  } while (--left > 0);
  const bool accumulate = p.accumulate;
#pragma GCC unroll 8
  for (int m = 0; m < kRows; ++m, c += c_row) {
#pragma GCC unroll 4
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      store(accumulate ? hn::Add(sums[m][v], load(c + v * kLanes)) : sums[m][v], c + v * kLanes);
    }
  }
}

template <int kVectors>
HWY_NOINLINE void multiply_rows(const Product& p) {
  constexpr int kRows = kVectors == kPanelVectors ? 6 : 8;
  const float* ahead = p.ahead != nullptr ? p.ahead : p.b;
  const std::int64_t rounds = std::int64_t{std::max(p.rows / kRows, 1)} * p.depth;
  const auto step = std::min<std::int64_t>(ceil_div(p.ahead_floats, rounds), kLineFloats);
  int row = 0;
  for (; row + kRows <= p.rows; row += kRows, ahead += step * p.depth) {
    multiply_tile<kRows, kVectors>(p, row, ahead, step);
  }
  if (row + 4 <= p.rows) {
    multiply_tile<4, kVectors>(p, row, p.b, 0);
    row += 4;
  }
  if (row + 2 <= p.rows) {
    multiply_tile<2, kVectors>(p, row, p.b, 0);
    row += 2;
  }
  if (row < p.rows) {
    multiply_tile<1, kVectors>(p, row, p.b, 0);
  }
}

template <int kVectors = kPanelVectors>
void multiply_panel(const Product& p) {
  if (p.columns == kVectors * kLanes) {
    multiply_rows<kVectors>(p);
  } else if constexpr (kVectors > 1) {
    multiply_panel<kVectors - 1>(p);
  }
}

}  // namespace

void multiply(const Product& product) {
  Product piece = product;
  for (int done = 0; done < product.depth; done += kDeepest) {
    piece.depth = std::min(product.depth - done, kDeepest);
    const bool last = done + kDeepest >= product.depth;
    piece.ahead = last ? product.ahead : piece.b + kDeepest * piece.b_step;
    piece.ahead_floats = last ? product.ahead_floats
                              : std::min(product.depth - done - kDeepest, kDeepest) * piece.b_step;
    multiply_panel(piece);
    piece.a += piece.depth * piece.a_step;
    piece.b += piece.depth * piece.b_step;
    piece.accumulate = true;
  }
}

void transpose_panel(const float* from, int columns, int depth, float* to) {
  int k = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<float, 4> four;
  for (; k + kLineFloats <= depth; k += kLineFloats) {
    for (int n = 0; n < columns; n += 4) {
      for (int i = k; i < k + kLineFloats; i += 4) {
        const float* in = from + std::int64_t{n} * depth + i;
        float* out = to + std::int64_t{i} * columns + n;
        const auto r0 = hn::LoadU(four, in);
        const auto r1 = hn::LoadU(four, in += depth);
        const auto r2 = hn::LoadU(four, in += depth);
        const auto r3 = hn::LoadU(four, in + depth);
        const auto low02 = hn::InterleaveLower(four, r0, r2);
        const auto low13 = hn::InterleaveLower(four, r1, r3);
        const auto high02 = hn::InterleaveUpper(four, r0, r2);
        const auto high13 = hn::InterleaveUpper(four, r1, r3);
        hn::StoreU(hn::InterleaveLower(four, low02, low13), four, out);
        hn::StoreU(hn::InterleaveUpper(four, low02, low13), four, out += columns);
        hn::StoreU(hn::InterleaveLower(four, high02, high13), four, out += columns);
        hn::StoreU(hn::InterleaveUpper(four, high02, high13), four, out + columns);
      }
    }
  }
#endif
  for (; k < depth; ++k) {
    for (int n = 0; n < columns; ++n) {
      to[std::int64_t{k} * columns + n] = from[std::int64_t{n} * depth + k];
    }
  }
}

int lanes_here() { return kLanes; }
int panel_here() { return kPanel; }

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::conv {

HWY_EXPORT(lanes_here);
HWY_EXPORT(panel_here);

int vector_lanes() { return HWY_DYNAMIC_DISPATCH(lanes_here)(); }
int panel_columns() { return HWY_DYNAMIC_DISPATCH(panel_here)(); }

}  // namespace convoy::kernels::conv
#endif
