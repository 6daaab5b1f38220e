// The weight gradient of a 3x3 convolution with stride 1 and padding 1, in fp32.
//
// x is [N, H, W, C], dy [N, H, W, K] and dw [K, 3, 3, C]. A few hundred pixels at a time are packed
// so that each tile reads contiguous memory. Threads share out tiles of dw, so nothing is summed
// across threads, and the result does not depend on their number.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/filter_gradient.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

constexpr int kTileFilters = 4;  // by three taps, they fill AVX2's registers

// Rows count through all images. x is packed as [C / lanes, count + 2, W + 2, lanes], with zeros at
// both ends of a row, and dy as [K / 4, count, W, 4].
struct Strip {
  const FilterGradientArgs& args;
  std::int64_t first;
  std::int64_t count;

  float* x(std::int64_t tile, std::int64_t row) const {
    return args.scratch + (tile * (count + 2) + row - first + 1) * (args.x_shape.w + 2) * lanes();
  }
  float* dy(std::int64_t tile, std::int64_t row) const {
    return x(args.x_shape.c / lanes(), first - 1) +
           (tile * count + row - first) * args.x_shape.w * kTileFilters;
  }
};

void pack_row(const Strip& strip, std::int64_t row) {
  const auto [images, height, width, channels] = strip.args.x_shape;
  const int filters = strip.args.filters;
  for (int c = 0; c < channels; c += lanes()) {
    const float* from = strip.args.x + row * width * channels + c;
    float* to = strip.x(c / lanes(), row);
    hn::StoreU(splat(0), Tag(), to);
    for (int i = 0; i < width; ++i, from += channels) {
      hn::StoreU(hn::LoadU(Tag(), from), Tag(), to += lanes());
    }
    hn::StoreU(splat(0), Tag(), to + lanes());
  }
  for (int k = 0; k < filters && row >= strip.first && row < strip.first + strip.count;
       k += kTileFilters) {
    const float* from = strip.args.dy + row * width * filters + k;
    float* to = strip.dy(k / kTileFilters, row);
    for (int i = 0; i < width; ++i, from += filters, to += kTileFilters) {
      hwy::CopyBytes<kTileFilters * sizeof(float)>(from, to);
    }
  }
}

// One row of the filter's taps, for four filters and one vector of channels.
HWY_INLINE void add_tile(const Strip& strip, std::int64_t c_tile, std::int64_t k_tile,
                         int tap_row) {
  const auto [images, height, width, channels] = strip.args.x_shape;
  const std::int64_t step = lanes();
  Floats sums[kTileFilters][3];
#pragma GCC unroll 4
  for (auto& filter : sums) {
    filter[0] = filter[1] = filter[2] = splat(0);
  }
  const float* x = strip.x(c_tile, strip.first + tap_row - 1);
  const float* dy = strip.dy(k_tile, strip.first);
  const int padded = tap_row == 0 ? 0 : tap_row == 2 ? height - 1 : -1;  // this row sees only zeros
  auto y = static_cast<int>(strip.first % height);
  for (std::int64_t left = strip.count; left > 0;
       --left, x += 2 * step, y = y + 1 == height ? 0 : y + 1) {
    if (y == padded) {
      x += width * step;
      dy += std::int64_t{width} * kTileFilters;
      continue;
    }
    for (const float* end = x + width * step; x != end; x += step, dy += kTileFilters) {
      const Floats taps[] = {hn::LoadU(Tag(), x), hn::LoadU(Tag(), x + step),
                             hn::LoadU(Tag(), x + 2 * step)};
#pragma GCC unroll 4
      for (int k = 0; k < kTileFilters; ++k) {
        const Floats gradient = splat(dy[k]);
        sums[k][0] = hn::MulAdd(taps[0], gradient, sums[k][0]);
        sums[k][1] = hn::MulAdd(taps[1], gradient, sums[k][1]);
        sums[k][2] = hn::MulAdd(taps[2], gradient, sums[k][2]);
      }
    }
  }
  const Shape filters{strip.args.filters, 3, 3, channels};
#pragma GCC unroll 4
  for (int k = 0; k < kTileFilters; ++k) {
#pragma GCC unroll 3
    for (int tap = 0; tap < 3; ++tap) {
      float* dw =
          strip.args.dw + filters.index(k_tile * kTileFilters + k, tap_row, tap, c_tile * step);
      hn::StoreU(strip.first == 0 ? sums[k][tap] : hn::Add(hn::LoadU(Tag(), dw), sums[k][tap]),
                 Tag(), dw);
    }
  }
}

void add_tiles(const Strip& strip, std::int64_t begin, std::int64_t end) {
  const int k_tiles = strip.args.filters / kTileFilters;
  for (std::int64_t tile = begin; tile < end; ++tile) {
    for (int tap_row = 0; tap_row < 3; ++tap_row) {
      add_tile(strip, tile / k_tiles, tile % k_tiles, tap_row);
    }
  }
}

void filter_gradient(const FilterGradientArgs& args) {
  const Shape& shape = args.x_shape;
  const std::int64_t rows = std::int64_t{shape.n} * shape.h;
  const std::int64_t tiles = std::int64_t{shape.c} / lanes() * (args.filters / kTileFilters);
  for (std::int64_t first = 0; first < rows; first += args.strip_rows()) {
    const Strip strip{args, first, std::min(args.strip_rows(), rows - first)};
    const std::int64_t top = std::max<std::int64_t>(first - 1, 0);
    parallel_ranges(std::min(first + strip.count + 1, rows) - top,
                    std::int64_t{shape.w} * (shape.c + args.filters),
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t row = top + begin; row < top + end; ++row) {
                        pack_row(strip, row);
                      }
                    });
    parallel_ranges(tiles, strip.count * shape.w * 9,
                    [&](std::int64_t begin, std::int64_t end) { add_tiles(strip, begin, end); });
  }
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {

HWY_EXPORT(filter_gradient);

void run(const FilterGradientArgs& args) { HWY_DYNAMIC_DISPATCH(filter_gradient)(args); }

}  // namespace convoy::kernels::cpu
#endif
