// Winograd's minimal filtering F(m, 3), after Lavin and Gray (2016), along one axis.
//
// y = At ((G w) * (Bt x)), and so dw = Gt ((A dy) * (Bt x)). Each element is a vector of channels.
#if defined(CONVOY_KERNELS_CONV_TRANSFORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CONV_TRANSFORMS_INL_H
#undef CONVOY_KERNELS_CONV_TRANSFORMS_INL_H
#else
#define CONVOY_KERNELS_CONV_TRANSFORMS_INL_H
#endif

#include <hwy/highway.h>

#include <array>

#include "kernels/cpu/conv/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {

template <int kSize>
using Line = std::array<Floats, kSize>;

// factor * x + y
HWY_INLINE Floats fma(double factor, Floats x, Floats y) { return hn::MulAdd(splat(factor), x, y); }
HWY_INLINE Floats times(double factor, Floats x) { return hn::Mul(splat(factor), x); }

template <int kTile>
struct Minimal;

// At the points 0, 1, -1 and infinity.
template <>
struct Minimal<2> {
  static HWY_INLINE Line<4> bt(const Line<4>& x) {
    return {hn::Sub(x[0], x[2]), hn::Add(x[2], x[1]), hn::Sub(x[2], x[1]), hn::Sub(x[3], x[1])};
  }
  static HWY_INLINE Line<4> g(const Line<3>& w) {
    const Floats even = times(0.5, hn::Add(w[0], w[2]));
    return {w[0], fma(0.5, w[1], even), fma(-0.5, w[1], even), w[2]};
  }
  static HWY_INLINE Line<2> at(const Line<4>& m) {
    return {hn::Add(m[0], hn::Add(m[1], m[2])), hn::Add(hn::Sub(m[1], m[2]), m[3])};
  }
  static HWY_INLINE Line<4> a(const Line<2>& y) {
    return {y[0], hn::Add(y[0], y[1]), hn::Sub(y[0], y[1]), y[1]};
  }
  static HWY_INLINE Line<3> gt(const Line<4>& m) {
    const Floats even = times(0.5, hn::Add(m[1], m[2]));
    return {hn::Add(m[0], even), times(0.5, hn::Sub(m[1], m[2])), hn::Add(m[3], even)};
  }
};

// At the points 0, p, -p, q, -q and infinity. Near-reciprocal p and q round several times less than
// the usual 1 and 2, and with fused multiply-adds they cost no more.
template <>
struct Minimal<4> {
  static constexpr double kP = 0.625;
  static constexpr double kQ = 1.5;
  static constexpr double kPp = kP * kP;
  static constexpr double kQq = kQ * kQ;
  // The reciprocals of Lagrange's denominators.
  static constexpr double kAtZero = 1 / (kPp * kQq);
  static constexpr double kAtP = 1 / (2 * kPp * (kPp - kQq));
  static constexpr double kAtQ = 1 / (2 * kQq * (kQq - kPp));

  static HWY_INLINE Line<6> bt(const Line<6>& x) {
    const Floats even_p = fma(-kQq, x[2], x[4]);
    const Floats odd_p = fma(-kQq, x[1], x[3]);
    const Floats even_q = fma(-kPp, x[2], x[4]);
    const Floats odd_q = fma(-kPp, x[1], x[3]);
    return {fma(-kPp, fma(-kQq, x[0], x[2]), even_p),
            fma(kP, odd_p, even_p),
            fma(-kP, odd_p, even_p),
            fma(kQ, odd_q, even_q),
            fma(-kQ, odd_q, even_q),
            fma(-kPp, odd_p, fma(-kQq, x[3], x[5]))};
  }
  static HWY_INLINE Line<6> g(const Line<3>& w) {
    const Floats even_p = times(kAtP, fma(kPp, w[2], w[0]));
    const Floats even_q = times(kAtQ, fma(kQq, w[2], w[0]));
    return {times(kAtZero, w[0]),          fma(kAtP * kP, w[1], even_p),
            fma(-kAtP * kP, w[1], even_p), fma(kAtQ * kQ, w[1], even_q),
            fma(-kAtQ * kQ, w[1], even_q), w[2]};
  }
  static HWY_INLINE Line<4> at(const Line<6>& m) {
    const Floats even_p = hn::Add(m[1], m[2]);
    const Floats odd_p = hn::Sub(m[1], m[2]);
    const Floats even_q = hn::Add(m[3], m[4]);
    const Floats odd_q = hn::Sub(m[3], m[4]);
    return {hn::Add(m[0], hn::Add(even_p, even_q)), fma(kP, odd_p, times(kQ, odd_q)),
            fma(kPp, even_p, times(kQq, even_q)), fma(kPp * kP, odd_p, fma(kQq * kQ, odd_q, m[5]))};
  }
  static HWY_INLINE Line<6> a(const Line<4>& y) {
    const Floats even_p = fma(kPp, y[2], y[0]);
    const Floats odd_p = fma(kPp, y[3], y[1]);
    const Floats even_q = fma(kQq, y[2], y[0]);
    const Floats odd_q = fma(kQq, y[3], y[1]);
    return {y[0],
            fma(kP, odd_p, even_p),
            fma(-kP, odd_p, even_p),
            fma(kQ, odd_q, even_q),
            fma(-kQ, odd_q, even_q),
            y[3]};
  }
  static HWY_INLINE Line<3> gt(const Line<6>& m) {
    const Floats even_p = times(kAtP, hn::Add(m[1], m[2]));
    const Floats even_q = times(kAtQ, hn::Add(m[3], m[4]));
    return {fma(kAtZero, m[0], hn::Add(even_p, even_q)),
            fma(kAtP * kP, hn::Sub(m[1], m[2]), times(kAtQ * kQ, hn::Sub(m[3], m[4]))),
            fma(kPp, even_p, fma(kQq, even_q, m[5]))};
  }
};

// Transforms a square along both axes: read(i, j) gives its elements where has_column(j), and they
// are zero elsewhere; write(i, j, value) takes the result's.
template <int kIn, int kOut, Line<kOut> (*kTransform)(const Line<kIn>&), class Has, class Read,
          class Write>
HWY_INLINE void transform_square(Has has_column, Read read, Write write) {
  Line<kIn> rows[kOut];
#pragma GCC unroll 6
  for (int j = 0; j < kIn; ++j) {
    Line<kOut> column;
    if (has_column(j)) {
      Line<kIn> given;
#pragma GCC unroll 6
      for (int i = 0; i < kIn; ++i) {
        given[i] = read(i, j);
      }
      column = kTransform(given);
    } else {
#pragma GCC unroll 6
      for (int i = 0; i < kOut; ++i) {
        column[i] = splat(0);
      }
    }
#pragma GCC unroll 6
    for (int i = 0; i < kOut; ++i) {
      rows[i][j] = column[i];
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < kOut; ++i) {
    const Line<kOut> row = kTransform(rows[i]);
#pragma GCC unroll 6
    for (int j = 0; j < kOut; ++j) {
      write(i, j, row[j]);
    }
  }
}

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
