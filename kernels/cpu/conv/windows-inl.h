// Copies the windows of a block of pixels together, as the rows of a matrix.
#if defined(CONVOY_KERNELS_CONV_WINDOWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CONV_WINDOWS_INL_H
#undef CONVOY_KERNELS_CONV_WINDOWS_INL_H
#else
#define CONVOY_KERNELS_CONV_WINDOWS_INL_H
#endif

#include <cstring>

#include "kernels/cpu/conv/lattice.h"
#include "kernels/cpu/conv/product-inl.h"
#include "kernels/ops/pool.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {

// What is wanted of each window, and where it goes. A row has [group][tap][channel], and each group
// is followed by a vector of zeros.
struct Gathering {
  int channels;  // of a group
  int first_group, groups;
  int first, count;           // of a group's elements
  std::int64_t group_stride;  // these two in elements
  std::int64_t row_stride;
};

template <class From, class To>
class Gatherer {
 public:
  Gatherer(const Lattice& lattice, const Gathering& wanted)
      : down_(lattice.down),
        across_(lattice.across),
        map_(lattice.source.shape),
        elements_(map_.elements()),
        wanted_(wanted),
        source_(static_cast<const From*>(lattice.source.data)) {}

  // A line of pixels at a time, so that the innermost loops have only to step.
  HWY_NOINLINE HWY_FLATTEN void gather(Walker pixel, int rows, To* to) const {
    const bool has_runs =
        wanted_.count == down_.taps * across_.taps * map_.c && across_.tap_reach == 1;
    while (rows > 0) {
      const int count = std::min(rows, pixel.width - pixel.x);
      has_runs ? gather_runs(pixel, count, to) : gather_taps(pixel, count, to);
      for (int group = 0; group < wanted_.groups; ++group) {
        zero(1, count, to + group * wanted_.group_stride + wanted_.count);
      }
      rows -= count;
      to += count * wanted_.row_stride;
      pixel.x += count - 1;
      pixel.next();
    }
  }

 private:
  // These two write so many elements in so many rows, and up to a vector more.
  HWY_INLINE void copy(std::int64_t first, int length, int rows, To* to) const {
    const std::int64_t step = std::int64_t{across_.sources.step} * map_.c;
    const std::int64_t stride = wanted_.row_stride;
    const From* from = source_ + first;
    if (HWY_UNLIKELY(first + (rows - 1) * step + length + kLanes > elements_)) {
      for (int row = 0; row < rows; ++row) {
        copy_exactly(from + row * step, length, to + row * stride);
      }
      return;
    }
    if (length <= kLanes) {
      for (; rows > 0; --rows, from += step, to += stride) {
        copy_vector(from, to);
      }
    }
    for (; rows > 0; --rows, from += step, to += stride) {
      copy_vector(from, to);
      copy_vector(from + kLanes, to + kLanes);
      for (int i = 2 * kLanes; i < length; i += kLanes) {
        copy_vector(from + i, to + i);
      }
    }
  }

  HWY_INLINE void zero(int length, int rows, To* to) const {
    const std::int64_t stride = wanted_.row_stride;
    for (int i = 0; i < length; i += kLanes) {
      for (std::int64_t row = 0; row < rows; ++row) {
        std::memset(to + row * stride + i, 0, kLanes * sizeof(To));
      }
    }
  }

  static HWY_INLINE void copy_vector(const From* from, To* to) {
    if constexpr (std::is_same_v<From, To>) {
      std::memcpy(to, from, kLanes * sizeof(To));
      asm volatile("");  // or else a loop of these would become a call of memcpy
    } else {
      store(load(from), to);
    }
  }

  // Of `count` pixels from x on, those for which all of some taps lie within the map's width.
  HWY_INLINE Range inside(int x, int count, int first_tap, int last_tap) const {
    Range pixels{0, count};
    while (pixels.begin < count && across_.source(x + pixels.begin, first_tap) < 0) {
      ++pixels.begin;
    }
    while (pixels.end > pixels.begin && across_.source(x + pixels.end - 1, last_tap) >= map_.w) {
      --pixels.end;
    }
    return pixels;
  }

  // Where each row of a window lies together in the map.
  HWY_INLINE void gather_runs(const Walker& pixel, int count, To* to) const {
    const int run = across_.taps * map_.c;
    const Range whole = inside(pixel.x, count, 0, across_.taps - 1);
    for (int r = 0; r < down_.taps; ++r, to += run) {
      const int y = down_.source(pixel.y, r);
      if (y < 0 || y >= map_.h) {
        zero(run, count, to);
        continue;
      }
      const std::int64_t line = map_.index(pixel.n, y, 0);
      for (int i = 0; i < count;) {
        const int left = across_.sources[pixel.x + i];
        const int rows = i == whole.begin ? std::max(whole.end - i, 1) : 1;
        const int begin = std::clamp(-left * map_.c, 0, run);
        const int end = std::clamp((map_.w - left) * map_.c, begin, run);
        To* out = to + i * wanted_.row_stride;
        zero(begin, 1, out);
        copy(line + std::int64_t{left} * map_.c + begin, end - begin, end > begin ? rows : 0,
             out + begin);
        zero(run - end, 1, out + end);
        i += rows;
      }
    }
  }

  HWY_INLINE void gather_taps(const Walker& pixel, int count, To* to) const {
    const auto& [channels, first_group, groups, first, elements, group_stride, row_stride] =
        wanted_;
    for (int r = 0, at = -first; r < down_.taps; ++r) {
      const int y = down_.source(pixel.y, r);
      for (int s = 0; s < across_.taps; ++s, at += channels) {
        const int begin = std::max(at, 0);
        const int length = std::min(at + channels, elements) - begin;
        const Range own = y >= 0 && y < map_.h ? inside(pixel.x, count, s, s) : Range{0, 0};
        std::int64_t from = map_.index(pixel.n, y, across_.source(pixel.x + own.begin, s),
                                       first_group * channels + begin - at);
        for (int group = 0; group < groups && length > 0; ++group, from += channels) {
          To* out = to + group * group_stride + begin;
          zero(length, own.begin, out);
          copy(from, length, own.end - own.begin, out + own.begin * row_stride);
          zero(length, count - own.end, out + own.end * row_stride);
        }
      }
    }
  }

  static HWY_NOINLINE void copy_exactly(const From* from, int count, To* to) {
    for (int i = 0; i < count; i += kLanes) {
      From some[kLanes] = {};
      std::copy_n(from + i, std::min(count - i, kLanes), some);
      copy_vector(some, to + i);
    }
  }

  Steps down_, across_;
  Shape map_;
  std::int64_t elements_;
  Gathering wanted_;
  const From* source_;
};

// As floats, or with `as_bf16` as they are.
inline void gather_windows(const Lattice& lattice, const Block& block, const Gathering& wanted,
                           bool as_bf16, float* to) {
  const Walker pixel(lattice, block.first_row);
  if (CONVOY_AVX512 && as_bf16) {
    Gatherer<Bf16, Bf16>(lattice, wanted).gather(pixel, block.rows, reinterpret_cast<Bf16*>(to));
    return;
  }
  with_element_type(lattice.source.type, [&]<class T>(T) {
    Gatherer<T, float>(lattice, wanted).gather(pixel, block.rows, to);
  });
}

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
