// The rarer functions of one value, and the larger of two. Unlike the activations, they are fused
// with nothing.
#pragma once

#include <cmath>

#include "kernels/ops/operand.h"

namespace convoy {

struct Pointwise {
  enum class Kind : std::uint8_t {
    line,   // a x + b
    clamp,  // from a to b
    power,  // to the a
    elu,    // with alpha a
    abs,
    exp,
    log,
    erf,
    tanh,
    softplus,
    mish,
    gelu_tanh
  };
  Kind kind = Kind::line;
  double a = 1;
  double b = 0;

  CONVOY_ELEMENTWISE float value(float x) const {
    const auto first = static_cast<float>(a);
    const auto second = static_cast<float>(b);
    switch (kind) {
      case Kind::line:
        return first * x + second;
      case Kind::clamp:  // NaN stays
        return x < first ? first : x > second ? second : x;
      case Kind::power:
        return raised(x, first);
      case Kind::elu:
        return x > 0 ? x : first * ::expm1f(x);
      case Kind::abs:
        return ::fabsf(x);
      case Kind::exp:
        return ::expf(x);
      case Kind::log:
        return ::logf(x);
      case Kind::erf:
        return ::erff(x);
      case Kind::tanh:
        return ::tanhf(x);
      case Kind::softplus:
        return ::fmaxf(x, 0) + ::log1pf(::expf(-::fabsf(x)));
      case Kind::mish:
        return x * mish_gate(x);
      case Kind::gelu_tanh:
        break;
    }
    return x * gelu_gate(x);
  }

  // At a kink, it is PyTorch's. What a clamp cuts off has no gradient, not even an infinite one.
  CONVOY_ELEMENTWISE float gradient(float dy, float x) const {
    const auto first = static_cast<float>(a);
    switch (kind) {
      case Kind::line:
        return dy * first;
      case Kind::clamp:
        return x >= first && x <= static_cast<float>(b) ? dy : 0;
      case Kind::power:
        return dy * first * raised(x, first - 1);
      case Kind::elu:
        return x > 0 ? dy : dy * first * ::expf(x);
      case Kind::abs:
        return x > 0 ? dy : x < 0 ? -dy : 0;
      case Kind::exp:
        return dy * ::expf(x);
      case Kind::log:
        return dy / x;
      case Kind::erf:
        return dy * kErfSlope * ::expf(-x * x);
      case Kind::tanh:
        return dy * (1 - ::tanhf(x) * ::tanhf(x));
      case Kind::softplus:
        return dy * logistic(x);
      case Kind::mish:
        return dy * (mish_gate(x) + x * (1 - mish_gate(x) * mish_gate(x)) * logistic(x));
      case Kind::gelu_tanh:
        break;
    }
    const float gate = gelu_gate(x);
    return dy * gate * (1 + x * (1 - gate) * kGeluScale * (1 + 3 * kGeluCubic * x * x));
  }

 private:
  static constexpr float kErfSlope = 1.12837917F;   // 2 / sqrt(pi)
  static constexpr float kGeluScale = 1.59576912F;  // 2 sqrt(2 / pi)
  static constexpr float kGeluCubic = 0.044715F;

  CONVOY_ELEMENTWISE static float raised(float x, float exponent) {
    return exponent == 1 ? x : exponent == 2 ? x * x : ::powf(x, exponent);
  }
  CONVOY_ELEMENTWISE static float logistic(float x) { return 1 / (1 + ::expf(-x)); }
  // tanh(softplus(x)), which is 1 long before the square overflows.
  CONVOY_ELEMENTWISE static float mish_gate(float x) {
    const float grown = ::expf(::fminf(x, 20));
    return grown * (grown + 2) / (grown * (grown + 2) + 2);
  }
  CONVOY_ELEMENTWISE static float gelu_gate(float x) {
    return logistic(kGeluScale * x * (1 + kGeluCubic * x * x));
  }
};

// x is broadcast to y.
struct Map {
  static constexpr const char* kName = "Map";
  Tensor x, y;
  Pointwise function;
  auto operands() { return std::array{reads(x), yields(y)}; }
  CONVOY_ELEMENTWISE float map(float x) const { return function.value(x); }
};

struct MapGrad {
  static constexpr const char* kName = "MapGrad";
  Tensor dy, x, dx;
  Pointwise function;
  auto operands() { return std::array{reads(dy), reads(x), writes(dx)}; }
  CONVOY_ELEMENTWISE float map(float dy, float x) const { return function.gradient(dy, x); }
};

// NaN wins.
struct Maximum {
  static constexpr const char* kName = "Maximum";
  Tensor a, b, y;
  auto operands() { return std::array{reads(a), reads(b), yields(y)}; }
  CONVOY_ELEMENTWISE static float map(float a, float b) { return a >= b ? a : a < b ? b : a + b; }
};

// The share of a maximum's gradient that goes to a. Equal values have half each, as in PyTorch.
struct MaximumShare {
  static constexpr const char* kName = "MaximumShare";
  Tensor a, b, share;
  auto operands() { return std::array{reads(a), reads(b), writes(share)}; }
  CONVOY_ELEMENTWISE static float map(float a, float b) { return a > b ? 1 : a < b ? 0 : 0.5F; }
};

}  // namespace convoy
