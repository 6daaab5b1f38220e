// Layer norm in one pass each way, with the bias before it. group_norm.h has its plain twin.
//
// `mean` and `inv_std` are [N, H, W, 1]. Padding enters no sum, and is written as zeros.
#pragma once

#include "kernels/ops/norm.h"

namespace convoy {

// A pixel stays in the first cache, or in the registers of half a block of threads.
inline constexpr int kWidestLayerNorm = 1024;

// y = normalised(x + bias?) * gamma + beta, over each pixel's channels.
struct LayerNorm {
  static constexpr const char* kName = "LayerNorm";
  Tensor x;
  Vector bias, gamma, beta, mean, inv_std;
  Tensor y;
  double epsilon = 0;
  auto operands() {
    return std::array{reads(x),     reads(bias),     reads(gamma), reads(beta),
                      writes(mean), writes(inv_std), yields(y)};
  }
};

// `dbias` sums dx before that is rounded. Either may be absent.
struct LayerNormGrad {
  static constexpr const char* kName = "LayerNormGrad";
  Tensor dy, x;
  Vector bias, gamma, mean, inv_std, dgamma, dbeta, dbias;
  Tensor dx;
  constexpr Matrix size() const { return matrix_of(dy); }
  auto operands() {
    return std::array{reads(dy),      reads(x),       reads(bias),   reads(gamma),  reads(mean),
                      reads(inv_std), writes(dgamma), writes(dbeta), writes(dbias), writes(dx)};
  }
};

}  // namespace convoy

namespace convoy::kernels {

// From the sums of dy times the normalised x, of dy, and of dx.
CONVOY_HOST_DEVICE inline void write_gradients(const LayerNormGrad& op, int c, double dgamma,
                                               double dbeta, double dbias) {
  const bool real = c < op.x.channels();
  op.dgamma[c] = real ? static_cast<float>(dgamma) : 0;
  op.dbeta[c] = real ? static_cast<float>(dbeta) : 0;
  if (op.dbias) {
    op.dbias[c] = real ? static_cast<float>(dbias) : 0;
  }
}

}  // namespace convoy::kernels
