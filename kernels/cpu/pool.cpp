// Max-pooling, with the norm or bias and the ReLU before it, and average pooling.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pool.cpp"
#include <hwy/foreach_target.h>

#include <limits>

#include "kernels/common/window_math.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

using IntTag = hn::RebindToSigned<Tag>;
using ByteTag = hn::Rebind<std::uint8_t, Tag>;

HWY_INLINE void pool_pixel(const MaxPoolArgs& args, int n, int y, int x) {
  const auto& [type, input, output, window] = args.size;
  const int top = y * window.stride - window.pad;
  const int left = x * window.stride - window.pad;
  const Range rows = positions_under(top, window.height, input.h);
  const Range columns = positions_under(left, window.width, input.w);
  const std::int64_t out = output.index(n, y, x);
  // Starting from zero is the ReLU: if nothing beats it, there is no winner.
  const Floats floor = splat(args.relu ? 0 : -std::numeric_limits<float>::infinity());
  for (int c = 0; c < input.c; c += lanes()) {
    Floats best = floor;
    auto winner = hn::Set(IntTag(), kNoWinner);
    for (int in_y = rows.begin; in_y < rows.end; ++in_y) {
      for (int in_x = columns.begin; in_x < columns.end; ++in_x) {
        const Floats value = load_affine(args.input, input.index(n, in_y, in_x, c), c);
        const Mask wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
        const int tap = (in_y - top) * window.width + in_x - left;
        best = hn::IfThenElse(wins, value, best);
        winner = hn::IfThenElse(hn::RebindMask(IntTag(), wins), hn::Set(IntTag(), tap), winner);
      }
    }
    store(best, args.y, out + c);
    if (args.winners != nullptr) {
      hn::StoreU(hn::DemoteTo(ByteTag(), winner), ByteTag(), args.winners + out + c);
    }
  }
}

// A line is one row of one output image.
void pool_lines(MaxPoolArgs args, std::int64_t begin, std::int64_t end) {
  const Shape output = args.size.output;
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    for (int x = 0; x < output.w; ++x) {
      pool_pixel(args, line / output.h, line % output.h, x);
    }
  }
}

// Adds one window's gradient to the input pixel that is its tap `tap`, where that tap won.
HWY_INLINE void unpool_tap(const MaxPoolGradArgs& args, std::int64_t in, int tap,
                           std::int64_t out) {
  for (int c = 0; c < args.size.input.c; c += lanes()) {
    const auto winner = hn::PromoteTo(IntTag(), hn::LoadU(ByteTag(), args.winners + out + c));
    const Mask won = hn::RebindMask(Tag(), hn::Eq(winner, hn::Set(IntTag(), tap)));
    const Floats share = hn::IfThenElseZero(won, load(args.dy, out + c));
    store(hn::Add(load(args.dx, in + c), share), args.dx, in + c);
  }
}

// A line is one row of one input image, which stays in the cache while windows add to it.
void unpool_lines(MaxPoolGradArgs args, std::int64_t begin, std::int64_t end) {
  const auto& [type, input, output, window] = args.size;
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    const int n = line / input.h;
    const int in_y = line % input.h;
    std::fill_n(static_cast<float*>(args.dx) + input.index(n, in_y, 0), input.w * input.c, 0.0F);
    const Range rows = windows_over(in_y, window.height, window, output.h);
    for (int y = rows.begin; y < rows.end; ++y) {
      const int first_tap = (in_y - (y * window.stride - window.pad)) * window.width;
      for (int x = 0; x < output.w; ++x) {
        const int left = x * window.stride - window.pad;
        const Range columns = positions_under(left, window.width, input.w);
        for (int in_x = columns.begin; in_x < columns.end; ++in_x) {
          unpool_tap(args, input.index(n, in_y, in_x), first_tap + in_x - left,
                     output.index(n, y, x));
        }
      }
    }
  }
}

// Writes `share` of the sum over some rows and columns of image n to one pixel.
HWY_INLINE void sum_pixels(const void* from, const Shape& shape, int n, Range rows, Range columns,
                           float share, void* to, std::int64_t at) {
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

void average_lines(AvgPoolArgs args, std::int64_t begin, std::int64_t end) {
  const auto& [type, input, output, window] = args.size;
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    const Range rows =
        positions_under(line % output.h * window.stride - window.pad, window.height, input.h);
    for (int x = 0; x < output.w; ++x) {
      sum_pixels(args.x, input, line / output.h, rows,
                 positions_under(x * window.stride - window.pad, window.width, input.w),
                 tap_share(window), args.y, output.index(0, line, x));
    }
  }
}

void spread_lines(AvgPoolGradArgs args, std::int64_t begin, std::int64_t end) {
  const auto& [type, input, output, window] = args.size;
  for (auto line = static_cast<int>(begin); line < end; ++line) {
    const Range rows = windows_over(line % input.h, window.height, window, output.h);
    for (int x = 0; x < input.w; ++x) {
      sum_pixels(args.dy, output, line / input.h, rows,
                 windows_over(x, window.width, window, output.w), tap_share(window), args.dx,
                 input.index(0, line, x));
    }
  }
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {
namespace {

template <class Kernel, class Args>
void over_lines(const Shape& shape, Kernel kernel, const Args& args) {
  parallel_kernel(std::int64_t{shape.n} * shape.h, std::int64_t{shape.w} * shape.c, kernel, args);
}

}  // namespace

HWY_EXPORT(pool_lines);
HWY_EXPORT(unpool_lines);
HWY_EXPORT(average_lines);
HWY_EXPORT(spread_lines);

void run(const MaxPoolArgs& args) {
  over_lines(args.size.output, HWY_DYNAMIC_DISPATCH(pool_lines), args);
}

void run(const MaxPoolGradArgs& args) {
  over_lines(args.size.input, HWY_DYNAMIC_DISPATCH(unpool_lines), args);
}

void run(const AvgPoolArgs& args) {
  over_lines(args.size.output, HWY_DYNAMIC_DISPATCH(average_lines), args);
}

void run(const AvgPoolGradArgs& args) {
  over_lines(args.size.input, HWY_DYNAMIC_DISPATCH(spread_lines), args);
}

}  // namespace convoy::kernels::cpu
#endif
