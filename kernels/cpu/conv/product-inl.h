// The matrix product that most convolutions come down to, and what their kernels share.
#if defined(CONVOY_KERNELS_CONV_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CONV_PRODUCT_INL_H
#undef CONVOY_KERNELS_CONV_PRODUCT_INL_H
#else
#define CONVOY_KERNELS_CONV_PRODUCT_INL_H
#endif

#include <cstring>

#include "kernels/cpu/conv/part.h"
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {

using namespace cpu::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

// Six rows of this many vectors take three quarters of the registers.
constexpr int kPanelVectors = kLanes == 16 || HWY_ARCH_ARM_A64 ? 4 : 2;

// A word is a float, or else a pair of bf16.
HWY_INLINE Floats splat_word(const float* word) {
  float bits = 0;
  std::memcpy(&bits, word, sizeof bits);
  return hn::Set(Tag(), bits);
}

template <bool kPairs>
HWY_INLINE Floats add_products(Floats a, Floats b, Floats sums) {
#if CONVOY_AVX512
  if constexpr (kPairs) {  // Highway has no target with this instruction
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
    return sums;
  }
#endif
  return hn::MulAdd(a, b, sums);
}

// c[m * c_row + n] = the sum over k of a[m * a_row + k * a_step] * b[k * b_step + n].
//
// The elements of a and b are words: floats, or else pairs of bf16, whose two products are added.
struct Product {
  int rows;
  int columns;  // whole vectors, and at most a panel
  int depth;
  const float* a;
  std::int64_t a_row, a_step;
  const float* b;
  std::int64_t b_step;
  float* c;
  std::int64_t c_row;
  bool accumulate = false;
  // Memory that is needed next, and is fetched meanwhile as far as there is time.
  const float* ahead = nullptr;
  std::int64_t ahead_floats = 0;
  bool pairs = false;
  bool fetches_all = false;  // of `ahead`, even if that takes longer than multiplying
  bool c_is_near = false;    // whether it lies in the first cache already
};
void multiply(const Product& product);

// Some rows and columns of an array of any floating type.
struct Slab {
  const void* data;
  DType type;
  std::int64_t first;
  std::int64_t stride;
  int rows;
  int columns;
};

// Copies a slab as words, which pair a column's adjacent rows. It reads whole channel groups, and
// fills up the last vector of each row with zeros.
void pack_rows(const Slab& from, bool pairs, float* to, std::int64_t to_stride);

// The same for its transpose. Its rows are whole channel groups or vectors, and `spare` has room
// for a channel group of them.
void pack_columns(const Slab& from, bool pairs, float* to, std::int64_t to_stride, float* spare);

// Copies some channels of some pixels of x through a prologue, as floats or else as bf16.
void activate_rows(const Problem& problem, const Slab& from, bool as_bf16, float* to,
                   std::int64_t to_stride);

// One vector of channels' statistics. They are summed around a pivot, as BnStats does.
struct Moments {
  Floats pivot;
  Floats sum;
  Floats squares;
  int count = 0;

  // An implicit constructor would not be compiled for this instruction set.
  HWY_INLINE Moments() : pivot(splat(0)), sum(splat(0)), squares(splat(0)) {}

  // So many values are about to be added. The very first is the pivot.
  HWY_INLINE void expect(Floats first, int values) {
    pivot = count == 0 ? first : pivot;
    count += values;
  }

  HWY_INLINE void add(Floats value) {
    const Floats centred = hn::Sub(value, pivot);
    sum = hn::Add(sum, centred);
    squares = hn::MulAdd(centred, centred, squares);
  }

  HWY_INLINE void add_to(const Problem& problem, int channel, int left = kLanes) const {
    double* HWY_RESTRICT sums = problem.sums.get() + channel;
    double* HWY_RESTRICT sums_of_squares = sums + problem.y.shape.c;
    float lanes[3][kLanes];
    store(pivot, lanes[0]);
    store(sum, lanes[1]);
    store(squares, lanes[2]);
    constexpr int kTogether = std::min(kLanes, kChannelGroup);
    for (int first = 0; first < std::min(left, kLanes); first += kTogether) {
      for (int i = first; i < first + kTogether; ++i) {
        const double offset = count * double{lanes[0][i]};
        sums[i] += lanes[1][i] + offset;
        sums_of_squares[i] += lanes[2][i] + lanes[0][i] * (2.0 * lanes[1][i] + offset);
      }
    }
  }
};

// What becomes of a pass's results, beside being stored.
enum class Ending : std::uint8_t { plain, accumulates, measures };

// `ahead`, unless it is zero, leads to memory that will be written later.
template <class T, Ending kEnding>
HWY_INLINE void put(Floats value, T* to, Lanes lanes, Moments& moments, bool streams = false,
                    std::int64_t ahead = 0) {
  if constexpr (kEnding == Ending::accumulates) {
    value = hn::Add(value, load(to, lanes));
  }
  if (kEnding == Ending::accumulates || !streamed(streams, value, to)) {
    if (!__builtin_constant_p(ahead)) {
      __builtin_prefetch(to + ahead, 1, 2);
    }
    value = store_rounded(value, to, lanes);
  }
  if constexpr (kEnding == Ending::measures) {
    moments.add(value);
  }
}

// Calls use.operator()<element type, ending>().
HWY_INLINE void with_ending(const Problem& problem, auto use) {
  with_element_type(problem.x.type, [&]<class T>(T) HWY_ATTR {
    if (problem.accumulate) {
      use.template operator()<T, Ending::accumulates>();
    } else if (problem.sums) {
      use.template operator()<T, Ending::measures>();
    } else {
      use.template operator()<T, Ending::plain>();
    }
  });
}

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
