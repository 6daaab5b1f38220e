// Max-pooling, with the norm or bias and the ReLU before it, and average pooling.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pool.cpp"
#include <hwy/foreach_target.h>

#include <limits>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/strips-inl.h"
#include "kernels/ops/pool.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

using IntTag = hn::RebindToSigned<Tag>;
using Ints = hn::Vec<IntTag>;

#if CONVOY_AVX512
// NOLINTBEGIN(portability-simd-intrinsics): as in simd-inl.h
HWY_INLINE Ints load_winners(const std::uint8_t* from, Lanes lanes) {
  return {_mm512_maskz_cvtepu8_epi32(0xffff, _mm_maskz_loadu_epi8(lanes.bits, from))};
}
HWY_INLINE void store_winners(Ints winners, std::uint8_t* to, Lanes lanes) {
  _mm_mask_storeu_epi8(to, lanes.bits, _mm512_maskz_cvtepi32_epi8(0xffff, winners.raw));
}
// NOLINTEND(portability-simd-intrinsics)
#else
using ByteTag = hn::Rebind<std::uint8_t, Tag>;
HWY_INLINE Ints load_winners(const std::uint8_t* from, Lanes /*all*/) {
  return hn::PromoteTo(IntTag(), hn::LoadU(ByteTag(), from));
}
HWY_INLINE void store_winners(Ints winners, std::uint8_t* to, Lanes /*all*/) {
  hn::StoreU(hn::DemoteTo(ByteTag(), winners), ByteTag(), to);
}
#endif

// The loops of the usual windows unroll, where those lie within the map: kSide is then their size.
template <class T, int kSide>
HWY_INLINE void pool_pixel(const MaxPool& op, const T* corner, Range rows, Range columns,
                           std::int64_t out) {
  const Shape& input = op.input.x.shape;
  const std::int64_t line = input.index(0, 1, 0);
  const int across = kSide > 0 ? kSide : op.window.columns.size;
  if constexpr (kSide > 0) {
    rows = columns = {0, kSide};
  }
  // Starting from zero is the ReLU: if nothing beats it, there is no winner.
  const Floats floor = splat(op.relu ? 0 : -std::numeric_limits<float>::infinity());
  for (int c = 0; c < input.c; c += kLanes) {
    const Lanes lanes = lanes_of(input.c - c);
    const Coefficients affine(op.input, c, lanes);
    Floats best = floor;
    Ints winner = hn::Set(IntTag(), kNoWinner);
    for (int y = rows.begin; y < rows.end; ++y) {
      for (int x = columns.begin; x < columns.end; ++x) {
        const T* from = corner + (y * line + std::int64_t{x} * input.c + c);
        if (y >= kSide - 2 && x >= kSide - 2) {
          __builtin_prefetch(from + 2 * line, 0, 2);
        }
        const Floats value = affine(load(from, lanes));
        const Mask wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
        best = hn::IfThenElse(wins, value, best);
        winner = hn::IfThenElse(hn::RebindMask(IntTag(), wins), hn::Set(IntTag(), y * across + x),
                                winner);
      }
    }
    store(best, static_cast<T*>(op.y.data) + out + c, lanes);
    if (op.winners) {
      store_winners(winner, op.winners.get() + out + c, lanes);
    }
  }
}

// The taps of a window that lie within the map.
HWY_INLINE Range taps_inside(int at, const Axis& axis, int extent) {
  const Range under = positions_under(at, axis, extent);
  return {under.begin - axis.start(at), under.end - axis.start(at)};
}

// A line is one row of one output image.
HWY_FLATTEN void pool_lines(MaxPool op, std::int64_t begin, std::int64_t end) {
  const Shape input = op.input.x.shape;
  const Shape output = op.y.shape;
  const Window window = op.window;
  const int side = window.rows.size == window.columns.size ? window.rows.size : 0;
  with_element_type(op.y.type, [&]<class T>(T) HWY_ATTR {
    for (auto line = static_cast<int>(begin); line < end; ++line) {
      const int y = line % output.h;
      const Range rows = taps_inside(y, window.rows, input.h);
      const T* first = static_cast<const T*>(op.input.x.data) +
                       input.index(line / output.h, window.rows.start(y), 0);
      for (int x = 0; x < output.w; ++x) {
        const Range columns = taps_inside(x, window.columns, input.w);
        const T* corner = first + std::int64_t{window.columns.start(x)} * input.c;
        const bool whole = rows.end - rows.begin == side && columns.end - columns.begin == side;
        const std::int64_t out = output.index(0, line, x);
        if (whole && side == 2) {
          pool_pixel<T, 2>(op, corner, rows, columns, out);
        } else if (whole && side == 3) {
          pool_pixel<T, 3>(op, corner, rows, columns, out);
        } else {
          pool_pixel<T, 0>(op, corner, rows, columns, out);
        }
      }
    }
  });
}

bool has_cells(const Window& window) {
  const auto& [rows, columns] = window;
  return rows.stride == 2 && columns.stride == 2 && rows.size == columns.size &&
         (rows.size == 2 || rows.size == 3);
}

HWY_INLINE int cells_along(const Axis& axis, int extent) {
  return ceil_div(extent + axis.before, 2);
}

// Of dx, as gather_gradient() counts its lines.
Shape gradient_lines(PoolSize size) {
  size.input.h =
      has_cells(size.window) ? cells_along(size.window.rows, size.input.h) : size.input.h;
  return size.input;
}

// Writes each pixel of some lines of dx as the sum of term(element of dy, tap, lanes), over the
// windows that cover it.
template <class T>
HWY_INLINE void gather_pixels(const PoolSize size, T* dx, std::int64_t begin, std::int64_t end,
                              auto term) {
  const auto& [type, input, output, window] = size;
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    const int in_y = line % input.h;
    const Range rows = windows_over(in_y, window.rows, output.h);
    const std::int64_t image = output.index(line / input.h, 0, 0);
    Range columns{0, 0};
    for (int in_x = 0; in_x < input.w; ++in_x) {
      while (columns.end < output.w && window.columns.start(columns.end) <= in_x) {
        ++columns.end;
      }
      columns.begin += window.columns.start(columns.begin) + window.columns.size <= in_x ? 1 : 0;
      for (int c = 0; c < input.c; c += kLanes) {
        const Lanes lanes = lanes_of(input.c - c);
        Floats sum = splat(0);
        for (int y = rows.begin; y < rows.end; ++y) {
          const int tap = (in_y - window.rows.start(y)) * window.columns.size + in_x;
          for (int x = columns.begin; x < columns.end; ++x) {
            sum = hn::Add(
                sum, term(image + output.index(0, y, x, c), tap - window.columns.start(x), lanes));
          }
        }
        store(sum, dx + input.index(0, line, in_x, c), lanes);
      }
    }
  }
}

// The same for the usual windows, whose stride is 2. A cell is the four pixels at which one window
// begins, and which the three before it may reach. Lines are here of cells.
template <int kSide, class T>
HWY_INLINE void gather_cells(const PoolSize size, T* dx, std::int64_t begin, std::int64_t end,
                             auto term) {
  const auto& [type, input, output, window] = size;
  const int height = cells_along(window.rows, input.h);
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    const int y = line % height;
    for (int x = 0; x < cells_along(window.columns, input.w); ++x) {
      const int top = window.rows.start(y);
      const int left = window.columns.start(x);
      const std::int64_t from = output.index(line / height, y, x);
      T* to = dx + input.index(line / height, top, left);
      for (int c = 0; c < input.c; c += kLanes) {
        const Lanes lanes = lanes_of(input.c - c);
        Floats sums[] = {splat(0), splat(0), splat(0), splat(0)};
#pragma GCC unroll 4
        for (int own = 0; own < 4; ++own) {
          const int up = own / 2;
          const int back = own % 2;
          if ((kSide > 2 || own == 0) && y >= up && y - up < output.h && x >= back &&
              x - back < output.w) {
#pragma GCC unroll 4
            for (int pixel = 0; pixel < 4; ++pixel) {
              const int r = 2 * up + pixel / 2;
              const int s = 2 * back + pixel % 2;
              if (r < kSide && s < kSide) {
                sums[pixel] = hn::Add(
                    sums[pixel], term(from - output.index(0, up, back) + c, r * kSide + s, lanes));
              }
            }
          }
        }
#pragma GCC unroll 4
        for (int pixel = 0; pixel < 4; ++pixel) {
          const int in_y = top + pixel / 2;
          const int in_x = left + pixel % 2;
          if (in_y >= 0 && in_y < input.h && in_x >= 0 && in_x < input.w) {
            store(sums[pixel], to + input.index(0, pixel / 2, pixel % 2, c), lanes);
          }
        }
      }
    }
  }
}

template <class T>
HWY_INLINE void gather_gradient(const PoolSize& size, T* dx, std::int64_t begin, std::int64_t end,
                                auto term) {
  if (!has_cells(size.window)) {
    gather_pixels(size, dx, begin, end, term);
  } else if (size.window.rows.size == 2) {
    gather_cells<2>(size, dx, begin, end, term);
  } else {
    gather_cells<3>(size, dx, begin, end, term);
  }
}

HWY_FLATTEN void unpool_lines(MaxPoolGrad op, std::int64_t begin, std::int64_t end) {
  with_element_type(op.dy.type, [&]<class T>(T) HWY_ATTR {
    gather_gradient(op.size(), static_cast<T*>(op.dx.data), begin, end,
                    [&](std::int64_t at, int tap, Lanes lanes) HWY_ATTR {
                      const Ints winner = load_winners(op.winners.get() + at, lanes);
                      return hn::IfThenElseZero(
                          hn::RebindMask(Tag(), hn::Eq(winner, hn::Set(IntTag(), tap))),
                          load(static_cast<const T*>(op.dy.data) + at, lanes));
                    });
  });
}

HWY_FLATTEN void spread_lines(AvgPoolGrad op, std::int64_t begin, std::int64_t end) {
  const Floats share = splat(tap_share(op.window));
  with_element_type(op.dy.type, [&]<class T>(T) HWY_ATTR {
    gather_gradient(op.size(), static_cast<T*>(op.dx.data), begin, end,
                    [&](std::int64_t at, int /*tap*/, Lanes lanes) HWY_ATTR {
                      return hn::Mul(load(static_cast<const T*>(op.dy.data) + at, lanes), share);
                    });
  });
}

void average_lines(AvgPool op, std::int64_t begin, std::int64_t end) {
  const auto [type, input, output, window] = op.size();
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    const Range rows = positions_under(line % output.h, window.rows, input.h);
    const std::int64_t image = input.index(line / output.h, 0, 0);
    for (int x = 0; x < output.w; ++x) {
      const Range columns = positions_under(x, window.columns, input.w);
      for (int c = 0; c < input.c; c += kLanes) {
        const Lanes lanes = lanes_of(input.c - c);
        Floats sum = splat(0);
        for (int in_y = rows.begin; in_y < rows.end; ++in_y) {
          for (int in_x = columns.begin; in_x < columns.end; ++in_x) {
            sum = hn::Add(sum, load(op.x, image + input.index(0, in_y, in_x, c), lanes));
          }
        }
        store(hn::Mul(sum, splat(tap_share(window))), op.y, output.index(0, line, x, c), lanes);
      }
    }
  }
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {
namespace {

template <class Kernel, class Op>
void over_lines(const Shape& shape, Kernel kernel, const Op& op) {
  parallel_kernel(std::int64_t{shape.n} * shape.h, std::int64_t{shape.w} * shape.c, kernel, op);
}

}  // namespace

HWY_EXPORT(pool_lines);
HWY_EXPORT(unpool_lines);
HWY_EXPORT(average_lines);
HWY_EXPORT(spread_lines);

void run(const MaxPool& op) { over_lines(op.size().output, HWY_DYNAMIC_DISPATCH(pool_lines), op); }

void run(const MaxPoolGrad& op) {
  over_lines(HWY_STATIC_DISPATCH(gradient_lines)(op.size()), HWY_DYNAMIC_DISPATCH(unpool_lines),
             op);
}

void run(const AvgPool& op) {
  over_lines(op.size().output, HWY_DYNAMIC_DISPATCH(average_lines), op);
}

void run(const AvgPoolGrad& op) {
  over_lines(HWY_STATIC_DISPATCH(gradient_lines)(op.size()), HWY_DYNAMIC_DISPATCH(spread_lines),
             op);
}

}  // namespace convoy::kernels::cpu
#endif
