// exp and its relatives without branches or library calls, so that loops over them vectorise.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/common/host_device.h"

namespace convoy::kernels {

// NaN stays NaN.
CONVOY_ELEMENTWISE float clamped(float x, float lowest, float highest) {
  const float raised = x < lowest ? lowest : x;
  return raised > highest ? highest : raised;
}

// To two units in the last place, or on a GPU to 2 + 1.2 |x| of them. It saturates beyond 60 either
// way, so that neither it nor its reciprocal comes near infinity or the subnormals.
CONVOY_ELEMENTWISE float exponential(float x) {
  const float bounded = clamped(x, -60, 60);
#ifdef __CUDA_ARCH__
  return __expf(bounded);
#else
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves a whole number in the lowest bits
  const float shifted = bounded * 1.44269504F + kRounder;
  const float doublings = shifted - kRounder;
  // ln 2 in two parts, of which the first has so few bits that its product is exact.
  const float r = bounded - doublings * 0.693359375F + doublings * 2.12194440e-4F;
  const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
  const float series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * tail)));
  std::uint32_t bits = 0;
  ::memcpy(&bits, &shifted, sizeof bits);
  bits = (bits + 127) << 23;
  float power = 0;
  ::memcpy(&power, &bits, sizeof power);
  return series * power;
#endif
}

// For x from 1 to 2^126. A GPU has an instruction for it, where a division takes about ten.
CONVOY_ELEMENTWISE float reciprocal(float x) {
#ifdef __CUDA_ARCH__
  return __fdividef(1, x);
#else
  return 1 / x;
#endif
}

CONVOY_ELEMENTWISE float logistic(float x) { return reciprocal(1 + exponential(-x)); }

// The standard normal distribution at one point.
struct Gaussian {
  float density;
  float below;  // its integral up to there
};

// Formula 26.2.17 of Abramowitz and Stegun, whose error is under 7.5e-8.
CONVOY_ELEMENTWISE Gaussian gaussian(float x) {
  const float density = 0.39894228F * exponential(-0.5F * x * x);
  const float t = reciprocal(1 + 0.2316419F * ::fabsf(x));
  const float series =
      0.31938153F + t * (-0.35656378F + t * (1.7814779F + t * (-1.821256F + t * 1.3302744F)));
  const float tail = density * t * series;
  return {density, x < 0 ? tail : 1 - tail};
}

}  // namespace convoy::kernels
