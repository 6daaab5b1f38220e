// Activation functions, with the norm or bias before them. ReLU has BnApply, which keeps only bits.
#pragma once

#include "kernels/common/exponential.h"
#include "kernels/ops/operand.h"

namespace convoy {

enum class Function : std::uint8_t {
  relu6,
  leaky_relu,
  silu,
  gelu,
  hardswish,
  sigmoid,
  hardsigmoid
};

// A function's value and derivative at one point. At a kink, the derivative is PyTorch's.
struct Tangent {
  float value;
  float slope;
};

template <Function F>
CONVOY_ELEMENTWISE Tangent tangent_at(float x, float negative_slope) {
  using enum Function;
  if constexpr (F == relu6) {
    return {kernels::clamped(x, 0, 6), x <= 0 || x >= 6 ? 0.0F : 1.0F};
  } else if constexpr (F == leaky_relu) {
    const float slope = x > 0 ? 1 : negative_slope;
    return {x * slope, slope};
  } else if constexpr (F == gelu) {
    const kernels::Gaussian normal = kernels::gaussian(x);
    return {x * normal.below, normal.below + x * normal.density};
  } else if constexpr (F == sigmoid) {
    const float value = kernels::logistic(x);
    return {value, value * value * kernels::exponential(-x)};
  } else if constexpr (F == hardsigmoid) {
    return {kernels::clamped(x + 3, 0, 6) * (1.0F / 6), ::fabsf(x) < 3 ? 1.0F / 6 : 0.0F};
  } else {  // x times a gate
    const Tangent gate = tangent_at<(F == silu ? sigmoid : hardsigmoid)>(x, 0);
    return {x * gate.value, gate.value + x * gate.slope};
  }
}

struct Activation {
  Function function = Function::silu;
  double negative_slope = 0;  // leaky ReLU's

  // Calls use(Arithmetic<function>), so that no loop has to choose.
  template <template <Function> class Arithmetic, int Index = 0, class Use>
  void specialise(Use use) const {
    if (static_cast<int>(function) == Index) {
      use(Arithmetic<static_cast<Function>(Index)>{static_cast<float>(negative_slope)});
    } else if constexpr (Index < static_cast<int>(Function::hardsigmoid)) {
      specialise<Arithmetic, Index + 1>(use);
    }
  }
};

// y = f(x * scale + shift).
struct Activate {
  static constexpr const char* kName = "Activate";
  Tensor x, scale, shift, y;
  Activation activation;
  auto operands() { return std::array{reads(x), reads(scale, 1), reads(shift), yields(y)}; }

  template <Function F>
  struct Arithmetic {
    float negative_slope;
    CONVOY_ELEMENTWISE float map(float x, float scale, float shift) const {
      return tangent_at<F>(x * scale + shift, negative_slope).value;
    }
  };
  template <class Use>
  void specialise(Use use) const {
    activation.specialise<Arithmetic>(use);
  }
};

// dz = dy * f'(z), where z = x * scale + shift.
struct ActivateGrad {
  static constexpr const char* kName = "ActivateGrad";
  Tensor dy, x, scale, shift, dz;
  Activation activation;
  auto operands() {
    return std::array{reads(dy), reads(x), reads(scale, 1), reads(shift), writes(dz)};
  }

  template <Function F>
  struct Arithmetic {
    float negative_slope;
    CONVOY_ELEMENTWISE float map(float dy, float x, float scale, float shift) const {
      return dy * tangent_at<F>(x * scale + shift, negative_slope).slope;
    }
  };
  template <class Use>
  void specialise(Use use) const {
    activation.specialise<Arithmetic>(use);
  }
};

}  // namespace convoy
