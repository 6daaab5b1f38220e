// The activation functions and their derivatives, on vectors.
#if defined(CONVOY_KERNELS_CPU_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CPU_FUNCTIONS_INL_H
#undef CONVOY_KERNELS_CPU_FUNCTIONS_INL_H
#else
#define CONVOY_KERNELS_CPU_FUNCTIONS_INL_H
#endif

#include <limits>
#include <numbers>

#include "kernels/cpu/simd-inl.h"
#include "kernels/ops/activation.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

// NaN stays NaN: where the processor does not see to that, it returns the second operand.
HWY_INLINE Floats clamped(Floats x, Floats lowest, Floats highest) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || !HWY_ARCH_X86
  const Floats raised = hn::IfThenElse(hn::Lt(x, lowest), lowest, x);
  return hn::IfThenElse(hn::Gt(raised, highest), highest, raised);
#else
  return hn::Min(highest, hn::Max(lowest, x));
#endif
}

// terms[0] + x * (terms[1] + ...)
HWY_INLINE Floats polynomial([[maybe_unused]] Floats x, double first, auto... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

// 2^x, to 2e-7 of itself. It saturates beyond 60 either way, so that neither it nor the square of
// its reciprocal is subnormal.
HWY_INLINE Floats power_of_two(Floats x) {
  const hn::RebindToSigned<Tag> ints;
  const Floats rounder = splat(0x1.8p23 + 127);  // leaves the biased exponent in the lowest bits
  const Floats bounded = clamped(x, splat(-60), splat(60));
  const Floats shifted = hn::Add(bounded, rounder);
  const Floats rest = hn::Sub(bounded, hn::Sub(shifted, rounder));
  return hn::Mul(
      polynomial(rest, 1, 0.693146978, 0.240222421, 0.0555073375, 0.00967151297, 0.00132647274),
      hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(ints, shifted))));
}

struct Tangent {
  Floats value;
  Floats slope;
};

// A kernel is compiled once for each of these families of functions.
struct Ramp {  // ReLU, ReLU6 and leaky ReLU
  Floats negative_slope;
  Floats floor;
  Floats ceiling;

  HWY_INLINE Tangent operator()(Floats z) const {
    const Floats slope = hn::IfThenElse(hn::Gt(z, splat(0)), splat(1), negative_slope);
    return {hn::Mul(clamped(z, floor, ceiling), slope),
            hn::IfThenZeroElse(hn::Ge(z, ceiling), slope)};
  }
};

HWY_INLINE Tangent logistic(Floats z) {
  const Floats odds = power_of_two(hn::Mul(z, splat(-std::numbers::log2e)));
  const Floats value = hn::Div(splat(1), hn::Add(odds, splat(1)));
  return {value, hn::Mul(hn::Mul(value, odds), value)};
}

HWY_INLINE Tangent hard_logistic(Floats z) {
  return {hn::Mul(clamped(hn::Add(z, splat(3)), splat(0), splat(6)), splat(1.0 / 6)),
          hn::IfThenElseZero(hn::Lt(hn::Abs(z), splat(3)), splat(1.0 / 6))};
}

// Formula 26.2.17 of Abramowitz and Stegun, whose error is under 7.5e-8.
HWY_INLINE Tangent normal_distribution(Floats z) {
  constexpr double kLog2Peak = -1.3257480647361594;  // of 1 / sqrt(2 pi)
  const Floats density =
      power_of_two(hn::MulAdd(hn::Mul(z, splat(-std::numbers::log2e / 2)), z, splat(kLog2Peak)));
  const Floats t = hn::Div(splat(1), polynomial(hn::Abs(z), 1, 0.2316419));
  const Floats tail =
      hn::Mul(hn::Mul(density, t),
              polynomial(t, 0.31938153, -0.356563782, 1.781477937, -1.821255978, 1.330274429));
  return {hn::IfThenElse(hn::Lt(z, splat(0)), tail, hn::Sub(splat(1), tail)), density};
}

// z times a gate, or the gate alone.
template <Tangent (*kGate)(Floats)>
struct Gated {
  bool alone;

  HWY_INLINE Tangent operator()(Floats z) const {
    const Tangent gate = kGate(z);
    return alone ? gate : Tangent{hn::Mul(z, gate.value), hn::MulAdd(z, gate.slope, gate.value)};
  }
};

// Calls use(f), where f(z) is a Tangent.
HWY_INLINE void with_function(const Activation& activation, auto use) {
  using enum Function;
  const Function function = activation.function;
  if (function == silu || function == sigmoid) {
    use(Gated<logistic>{function == sigmoid});
  } else if (function == hardswish || function == hardsigmoid) {
    use(Gated<hard_logistic>{function == hardsigmoid});
  } else if (function == gelu) {
    use(Gated<normal_distribution>{false});
  } else {
    constexpr double kEndless = std::numeric_limits<double>::infinity();
    const bool leaks = function == leaky_relu;
    use(Ramp{splat(leaks ? activation.negative_slope : 0), splat(leaks ? -kEndless : 0),
             splat(function == relu6 ? 6 : kEndless)});
  }
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
