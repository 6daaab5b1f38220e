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
        wanted_(wanted),
        source_(static_cast<const From*>(lattice.source.data)) {}

  HWY_NOINLINE HWY_FLATTEN void gather(Walker pixel, int rows, To* HWY_RESTRICT to) const {
    const Gatherer own = *this;             // which no store can change
    const int run = across_.taps * map_.c;  // one row of a window
    const bool has_runs = wanted_.count == down_.taps * run && across_.tap_reach == 1;
    const std::int64_t line = map_.index(0, down_.tap_reach, 0);
    const std::int64_t last = map_.elements() - (down_.taps - 1) * line - run - kLanes;
    for (int row = 0; row < rows; ++row, pixel.next(), to += own.wanted_.row_stride) {
      const std::int64_t corner =
          own.map_.index(pixel.n, own.down_.sources[pixel.y], own.across_.sources[pixel.x]);
      if (has_runs && corner <= last && own.down_.lies_within(pixel.y, own.map_.h) &&
          own.across_.lies_within(pixel.x, own.map_.w)) {
        for (std::int64_t tap = 0; tap < own.down_.taps; ++tap) {
          copy(own.source_ + corner + tap * line, run, to + tap * run);
        }
        zero(1, to + own.wanted_.count);
      } else {
        own.gather_by_taps(pixel, to);
      }
    }
  }

 private:
  // These two may go up to a vector too far.
  static HWY_INLINE void copy(const From* from, int count, To* to) {
    for (int i = 0; i < count; i += kLanes) {
      if constexpr (std::is_same_v<From, To>) {
        std::memcpy(to + i, from + i, kLanes * sizeof(To));
      } else {
        store(load(from + i), to + i);
      }
      asm volatile("");  // or else the loop would become a call of memcpy
    }
  }
  static HWY_INLINE void zero(int count, To* to) {
    for (int i = 0; i < count; i += kLanes) {
      std::memset(to + i, 0, kLanes * sizeof(To));
      asm volatile("");
    }
  }

  HWY_INLINE void gather_by_taps(const Walker& pixel, To* to) const {
    const auto& [channels, first_group, groups, first, count, group_stride, row_stride] = wanted_;
    for (int r = 0, at = -first; r < down_.taps; ++r) {
      const int y = down_.source(pixel.y, r);
      for (int s = 0; s < across_.taps; ++s, at += channels) {
        const int x = across_.source(pixel.x, s);
        const int begin = std::max(at, 0);
        const int length = std::min(at + channels, count) - begin;
        const bool inside = y >= 0 && y < map_.h && x >= 0 && x < map_.w;
        std::int64_t from = map_.index(pixel.n, y, x, first_group * channels + begin - at);
        const bool near_end = from + std::int64_t{groups} * channels + kLanes > map_.elements();
        To* out = to + begin;
        for (int group = 0; group < groups; ++group, from += channels, out += group_stride) {
          if (!inside) {
            zero(length, out);
          } else if (HWY_LIKELY(!near_end)) {
            copy(source_ + from, length, out);
          } else {
            copy_exactly(source_ + from, length, out);
          }
        }
      }
    }
    for (int group = 0; group < groups; ++group) {
      zero(1, to + group * group_stride + count);
    }
  }

  static HWY_NOINLINE void copy_exactly(const From* from, int count, To* to) {
    for (int i = 0; i < count; i += kLanes) {
      From some[kLanes] = {};
      std::copy_n(from + i, std::min(count - i, kLanes), some);
      copy(some, 1, to + i);
    }
  }

  Steps down_, across_;
  Shape map_;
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
