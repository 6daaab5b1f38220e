// Group norm and layer norm, which differ only in the shape of their statistics: a value for each
// sample and `span` of channels, or one for each pixel. Mean gives the first of those.
#pragma once

#include <cmath>

#include "kernels/ops/operand.h"

namespace convoy {

// A second pass, around the mean, so that a large mean does not swamp the variance.
struct GnInvStd {
  static constexpr const char* kName = "GnInvStd";
  Tensor x, mean, inv_std;
  int span = 1;
  double epsilon = 0;
  auto operands() { return std::array{reads(x), reads(mean), writes(inv_std)}; }
  CONVOY_ELEMENTWISE static Terms<1> terms(float x, float mean) {
    return {(x - mean) * (x - mean)};
  }
  CONVOY_ELEMENTWISE float finish(float sum, float count) const {
    return 1 / ::sqrtf(sum / count + static_cast<float>(epsilon));
  }
};

struct GnApply {
  static constexpr const char* kName = "GnApply";
  Tensor x, mean, inv_std, gamma, beta, y;
  auto operands() {
    return std::array{reads(x), reads(mean), reads(inv_std), reads(gamma), reads(beta), yields(y)};
  }
  CONVOY_ELEMENTWISE static float map(float x, float mean, float inv_std, float gamma, float beta) {
    return (x - mean) * inv_std * gamma + beta;
  }
};

struct GnParamGrad {
  static constexpr const char* kName = "GnParamGrad";
  Tensor dy, x, mean, inv_std, dgamma, dbeta;
  auto operands() {
    return std::array{reads(dy),      reads(x),       reads(mean),
                      reads(inv_std), writes(dgamma), writes(dbeta)};
  }
  CONVOY_ELEMENTWISE static Terms<2> terms(float dy, float x, float mean, float inv_std) {
    return {dy * (x - mean) * inv_std, dy};
  }
};

// What the statistics take out of the gradient g = dy * gamma: `slope` is the mean of g times the
// normalised x, and `offset` that of g.
struct GnGradMeans {
  static constexpr const char* kName = "GnGradMeans";
  Tensor dy, x, mean, inv_std, gamma, slope, offset;
  int span = 1;
  auto operands() {
    return std::array{reads(dy),    reads(x),      reads(mean),   reads(inv_std),
                      reads(gamma), writes(slope), writes(offset)};
  }
  CONVOY_ELEMENTWISE static Terms<2> terms(float dy, float x, float mean, float inv_std,
                                           float gamma) {
    return {dy * gamma * (x - mean) * inv_std, dy * gamma};
  }
  CONVOY_ELEMENTWISE static float finish(float sum, float count) { return sum / count; }
};

struct GnGradApply {
  static constexpr const char* kName = "GnGradApply";
  Tensor dy, x, mean, inv_std, gamma, slope, offset, dx;
  auto operands() {
    return std::array{reads(dy),    reads(x),     reads(mean),   reads(inv_std),
                      reads(gamma), reads(slope), reads(offset), writes(dx)};
  }
  CONVOY_ELEMENTWISE static float map(float dy, float x, float mean, float inv_std, float gamma,
                                      float slope, float offset) {
    return inv_std * (dy * gamma - offset - (x - mean) * inv_std * slope);
  }
};

}  // namespace convoy
