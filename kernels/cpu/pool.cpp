// Max-pooling, with the norm or bias and the ReLU before it, and average pooling.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pool.cpp"
#include <hwy/foreach_target.h>

#include <limits>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/simd-inl.h"
#include "kernels/ops/pool.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

using IntTag = hn::RebindToSigned<Tag>;
using ByteTag = hn::Rebind<std::uint8_t, Tag>;

HWY_INLINE void pool_pixel(const MaxPool& op, int n, int y, int x) {
  const auto [type, input, output, window] = op.size();
  const int top = window.rows.start(y);
  const int left = window.columns.start(x);
  const Range rows = positions_under(y, window.rows, input.h);
  const Range columns = positions_under(x, window.columns, input.w);
  const std::int64_t out = output.index(n, y, x);
  // Starting from zero is the ReLU: if nothing beats it, there is no winner.
  const Floats floor = splat(op.relu ? 0 : -std::numeric_limits<float>::infinity());
  for (int c = 0; c < input.c; c += lanes()) {
    Floats best = floor;
    auto winner = hn::Set(IntTag(), kNoWinner);
    for (int in_y = rows.begin; in_y < rows.end; ++in_y) {
      for (int in_x = columns.begin; in_x < columns.end; ++in_x) {
        const Floats value = load_affine(op.input, input.index(n, in_y, in_x, c), c);
        const Mask wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
        const int tap = (in_y - top) * window.columns.size + in_x - left;
        best = hn::IfThenElse(wins, value, best);
        winner = hn::IfThenElse(hn::RebindMask(IntTag(), wins), hn::Set(IntTag(), tap), winner);
      }
    }
    store(best, op.y, out + c);
    if (op.winners) {
      hn::StoreU(hn::DemoteTo(ByteTag(), winner), ByteTag(), op.winners.get() + out + c);
    }
  }
}

// A line is one row of one output image.
void pool_lines(MaxPool op, std::int64_t begin, std::int64_t end) {
  const Shape output = op.size().output;
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    for (int x = 0; x < output.w; ++x) {
      pool_pixel(op, line / output.h, line % output.h, x);
    }
  }
}

// Adds one window's gradient to the input pixel that is its tap `tap`, where that tap won.
HWY_INLINE void unpool_tap(const MaxPoolGrad& op, std::int64_t in, int tap, std::int64_t out) {
  for (int c = 0; c < op.size().input.c; c += lanes()) {
    const auto winner = hn::PromoteTo(IntTag(), hn::LoadU(ByteTag(), op.winners.get() + out + c));
    const Mask won = hn::RebindMask(Tag(), hn::Eq(winner, hn::Set(IntTag(), tap)));
    const Floats share = hn::IfThenElseZero(won, load(op.dy, out + c));
    store(hn::Add(load(op.dx, in + c), share), op.dx, in + c);
  }
}

// A line is one row of one input image, which stays in the cache while windows add to it.
void unpool_lines(MaxPoolGrad op, std::int64_t begin, std::int64_t end) {
  const auto [type, input, output, window] = op.size();
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    const int n = line / input.h;
    const int in_y = line % input.h;
    std::fill_n(static_cast<float*>(op.dx.data) + input.index(n, in_y, 0), input.w * input.c, 0.0F);
    const Range rows = windows_over(in_y, window.rows, output.h);
    for (int y = rows.begin; y < rows.end; ++y) {
      const int first_tap = (in_y - window.rows.start(y)) * window.columns.size;
      for (int x = 0; x < output.w; ++x) {
        const int left = window.columns.start(x);
        const Range columns = positions_under(x, window.columns, input.w);
        for (int in_x = columns.begin; in_x < columns.end; ++in_x) {
          unpool_tap(op, input.index(n, in_y, in_x), first_tap + in_x - left,
                     output.index(n, y, x));
        }
      }
    }
  }
}

// Writes `share` of the sum over some rows and columns of image n to one pixel.
HWY_INLINE void sum_pixels(const Tensor& from, const Shape& shape, int n, Range rows, Range columns,
                           float share, const Tensor& to, std::int64_t at) {
  for (int c = 0; c < shape.c; c += lanes()) {
    Floats sum = splat(0);
    for (int y = rows.begin; y < rows.end; ++y) {
      for (int x = columns.begin; x < columns.end; ++x) {
        sum = hn::Add(sum, load(from, shape.index(n, y, x, c)));
      }
    }
    store(hn::Mul(sum, splat(share)), to, at + c);
  }
}

void average_lines(AvgPool op, std::int64_t begin, std::int64_t end) {
  const auto [type, input, output, window] = op.size();
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    const Range rows = positions_under(line % output.h, window.rows, input.h);
    for (int x = 0; x < output.w; ++x) {
      sum_pixels(op.x, input, line / output.h, rows, positions_under(x, window.columns, input.w),
                 tap_share(window), op.y, output.index(0, line, x));
    }
  }
}

void spread_lines(AvgPoolGrad op, std::int64_t begin, std::int64_t end) {
  const auto [type, input, output, window] = op.size();
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    const Range rows = windows_over(line % input.h, window.rows, output.h);
    for (int x = 0; x < input.w; ++x) {
      sum_pixels(op.dy, output, line / input.h, rows, windows_over(x, window.columns, output.w),
                 tap_share(window), op.dx, input.index(0, line, x));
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
  over_lines(op.size().input, HWY_DYNAMIC_DISPATCH(unpool_lines), op);
}

void run(const AvgPool& op) {
  over_lines(op.size().output, HWY_DYNAMIC_DISPATCH(average_lines), op);
}

void run(const AvgPoolGrad& op) {
  over_lines(op.size().input, HWY_DYNAMIC_DISPATCH(spread_lines), op);
}

}  // namespace convoy::kernels::cpu
#endif
