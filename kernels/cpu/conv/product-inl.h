// Whole vectors, and the matrix product that every convolution comes down to.
#if defined(CONVOY_KERNELS_CONV_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CONV_PRODUCT_INL_H
#undef CONVOY_KERNELS_CONV_PRODUCT_INL_H
#else
#define CONVOY_KERNELS_CONV_PRODUCT_INL_H
#endif

#include <hwy/highway.h>

#include "kernels/cpu/conv/part.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Floats = hn::Vec<Tag>;

constexpr int kLanes = static_cast<int>(hn::MaxLanes(Tag()));
// Six rows of this many vectors take three quarters of the registers.
constexpr int kPanelVectors = kLanes == 16 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int kPanel = kPanelVectors * kLanes;

HWY_INLINE Floats splat(double value) { return hn::Set(Tag(), static_cast<float>(value)); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, Tag(), to); }

// c[m * c_row + n] = the sum over k of a[m * a_row + k * a_step] * b[k * b_step + n].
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
};
void multiply(const Product& product);

// to[k * columns + n] = from[n * depth + k]: some rows of a filter, as a product's b.
void transpose_panel(const float* from, int columns, int depth, float* to);

// One vector of channels' statistics. They are summed around a pivot, as BnStats does.
struct Moments {
  Floats pivot;
  Floats sum = splat(0);
  Floats squares = splat(0);
  int count = 0;

  HWY_INLINE void add(Floats value) {
    const Floats centred = hn::Sub(value, pivot);
    sum = hn::Add(sum, centred);
    squares = hn::MulAdd(centred, centred, squares);
    ++count;
  }

  HWY_INLINE void add_to(double* sums, double* sums_of_squares) const {
    float lanes[3][kLanes];
    store(pivot, lanes[0]);
    store(sum, lanes[1]);
    store(squares, lanes[2]);
    for (int i = 0; i < kLanes; ++i) {
      const double offset = count * double{lanes[0][i]};
      sums[i] += lanes[1][i] + offset;
      sums_of_squares[i] += lanes[2][i] + lanes[0][i] * (2.0 * lanes[1][i] + offset);
    }
  }
};

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
