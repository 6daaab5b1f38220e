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
template <int kRows, int kVectors, bool kPairs>
HWY_INLINE void multiply_tile(const Product& p, int first_row, const float* ahead,
                              std::int64_t ahead_step) {
  const float* a = p.a + first_row * p.a_row;
  const float* b = p.b;
  float* c = p.c + first_row * p.c_row;
  const std::int64_t a_row = p.a_row;
  const std::int64_t c_row = p.c_row;
  Floats sums[kRows][kVectors];
#pragma GCC unroll 12
  for (int m = 0; m < kRows; ++m) {
#pragma GCC unroll 4
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      sums[m][v] = splat(0);
    }
  }
  for (int m = 0; !p.c_is_near && m < kRows; ++m) {
#pragma GCC unroll 4
    for (std::ptrdiff_t at = 0; at < std::ptrdiff_t{kVectors} * kLanes; at += kLineFloats) {
      __builtin_prefetch(c + m * c_row + at, 1);
    }
  }
  int left = p.depth;
  do {
    __builtin_prefetch(ahead, 0, 2);
    ahead += ahead_step;
    Floats row[kVectors];
#pragma GCC unroll 4
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      row[v] = load(b + v * kLanes);
    }
#pragma GCC unroll 12
    for (int m = 0; m < kRows; ++m) {
#pragma GCC unroll 4
      for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
        sums[m][v] = add_products<kPairs>(row[v], splat_word(a + m * a_row), sums[m][v]);
      }
    }
    a += p.a_step;
    b += p.b_step;
  } while (--left > 0);
  const bool accumulate = p.accumulate;
#pragma GCC unroll 12
  for (int m = 0; m < kRows; ++m, c += c_row) {
#pragma GCC unroll 4
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      store(accumulate ? hn::Add(sums[m][v], load(c + v * kLanes)) : sums[m][v], c + v * kLanes);
    }
  }
}

template <int kVectors, bool kPairs>
HWY_NOINLINE void multiply_rows(const Product& p) {
  constexpr int kRows = kVectors == kPanelVectors ? 6 : kVectors == 1 && kPairs ? 12 : 8;
  const float* ahead = p.ahead != nullptr ? p.ahead : p.b;
  const int rounds = std::max(p.rows / kRows, 1) * p.depth;
  const std::int64_t step = p.ahead_floats >= std::int64_t{rounds} * kLineFloats
                                ? kLineFloats
                                : ceil_div(static_cast<int>(p.ahead_floats), rounds);
  // A shallow product has more lines to fetch than steps, and so fetches between its tiles too.
  const int further =
      step == kLineFloats && p.fetches_all
          ? static_cast<int>(p.ahead_floats / kLineFloats) / std::max(p.rows / kRows, 1) - p.depth
          : 0;
  int row = 0;
  for (; row + kRows <= p.rows; row += kRows, ahead += step * p.depth) {
    for (int i = 0; i < further; ++i, ahead += kLineFloats) {
      __builtin_prefetch(ahead, 0, 2);
    }
    multiply_tile<kRows, kVectors, kPairs>(p, row, ahead, step);
  }
  for (; row + 4 <= p.rows; row += 4) {
    multiply_tile<4, kVectors, kPairs>(p, row, p.b, 0);
  }
  if (row + 2 <= p.rows) {
    multiply_tile<2, kVectors, kPairs>(p, row, p.b, 0);
    row += 2;
  }
  if (row < p.rows) {
    multiply_tile<1, kVectors, kPairs>(p, row, p.b, 0);
  }
}

template <int kVectors = kPanelVectors>
void multiply_panel(const Product& p) {
  if (p.columns == kVectors * kLanes) {
    p.pairs ? multiply_rows<kVectors, CONVOY_AVX512>(p) : multiply_rows<kVectors, false>(p);
  } else if constexpr (kVectors > 1) {
    multiply_panel<kVectors - 1>(p);
  }
}

}  // namespace

void multiply(const Product& product) {
  if (product.depth <= kDeepest) {
    multiply_panel(product);
    return;
  }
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

int lanes_here() { return kLanes; }
int panel_here() { return kPanelVectors * kLanes; }

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::conv {

HWY_EXPORT(lanes_here);
HWY_EXPORT(panel_here);

int vector_lanes() { return HWY_DYNAMIC_DISPATCH(lanes_here)(); }
int widest_panel() { return HWY_DYNAMIC_DISPATCH(panel_here)(); }

}  // namespace convoy::kernels::conv
#endif
