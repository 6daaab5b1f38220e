// The activation functions and their derivatives, on a channel group.
#pragma once

#include "kernels/cuda/group.cuh"
#include "kernels/ops/activation.h"

namespace convoy::kernels::cuda {

// NaN stays NaN.
__device__ __forceinline__ float clamped(float x, float lowest, float highest) {
  const float raised = x < lowest ? lowest : x;
  return raised > highest ? highest : raised;
}

// To 2 + 1.2 |x| units in the last place. It saturates beyond 60 either way, so that neither it nor
// its reciprocal comes near infinity or the subnormals.
__device__ __forceinline__ float exponential(float x) { return fast_exp(clamped(x, -60, 60)); }

struct Tangent {
  float value;
  float slope;
};

__device__ __forceinline__ Tangent logistic(float z) {
  const float odds = exponential(-z);
  const float value = fast_reciprocal(1 + odds);
  return {value, value * odds * value};
}

__device__ __forceinline__ Tangent hard_logistic(float z) {
  return {clamped(z + 3, 0, 6) * (1.0F / 6), fabsf(z) < 3 ? 1.0F / 6 : 0.0F};
}

// Formula 26.2.17 of Abramowitz and Stegun, whose error is under 7.5e-8.
__device__ __forceinline__ Tangent normal_distribution(float z) {
  const float density = 0.39894228F * exponential(-0.5F * z * z);
  const float t = fast_reciprocal(1 + 0.2316419F * fabsf(z));
  const float series =
      0.31938153F + t * (-0.35656378F + t * (1.7814779F + t * (-1.821256F + t * 1.3302744F)));
  const float tail = density * t * series;
  return {z < 0 ? tail : 1 - tail, density};
}

struct Tangents {
  Group values;
  Group slopes;
};

// An Activated with one group's coefficients at hand. The function is looked at as the kernel runs,
// in branches that all threads take alike.
class Activator {
 public:
  __device__ __forceinline__ Activator(const Activated& input, int channel)
      : function_(input.activation.function),
        negative_slope_(static_cast<float>(input.activation.negative_slope)),
        scale_(load_or(1, input.scale, channel)),
        shift_(load_or(0, input.shift, channel)) {}

  __device__ __forceinline__ const Group& scale() const { return scale_; }

  __device__ __forceinline__ Tangents operator()(const Group& x) const {
    using enum Function;
    switch (function_) {
      case silu:
        return each(x, [](float z) { return times(z, logistic(z)); });
      case gelu:
        return each(x, [](float z) { return times(z, normal_distribution(z)); });
      case hardswish:
        return each(x, [](float z) { return times(z, hard_logistic(z)); });
      case sigmoid:
        return each(x, [](float z) { return logistic(z); });
      case hardsigmoid:
        return each(x, [](float z) { return hard_logistic(z); });
      case relu6:
        return each(
            x, [](float z) { return Tangent{clamped(z, 0, 6), z <= 0 || z >= 6 ? 0.0F : 1.0F}; });
      case relu:
        return each(x, [](float z) { return Tangent{z < 0 ? 0 : z, z > 0 ? 1.0F : 0.0F}; });
      case leaky_relu:
        break;
    }
    return each(x, [&](float z) { return times(z, {z > 0 ? 1 : negative_slope_, 0}, false); });
  }

 private:
  __device__ __forceinline__ static Tangent times(float z, Tangent gate, bool varies = true) {
    return {z * gate.value, varies ? fmaf(z, gate.slope, gate.value) : gate.value};
  }

  template <class At>
  __device__ __forceinline__ Tangents each(const Group& x, At at) const {
    Tangents all;
#pragma unroll
    for (int i = 0; i < kChannelGroup; ++i) {
      const Tangent own = at(fmaf(x[i], scale_[i], shift_[i]));
      all.values[i] = own.value;
      all.slopes[i] = own.slope;
    }
    return all;
  }

  Function function_;
  float negative_slope_;
  Group scale_;
  Group shift_;
};

}  // namespace convoy::kernels::cuda
