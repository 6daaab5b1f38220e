// Activation functions, with the norm or bias before them and the squeeze-excite gate after them.
// A ReLU without a gate has BnApply, which keeps only bits.
//
// Their results are zero in the padding. Values by sample are [N, 1, 1, C].
#pragma once

#include "kernels/ops/rearrange.h"

namespace convoy {

// At a kink, the derivative is PyTorch's.
enum class Function : std::uint8_t {
  relu,
  relu6,
  leaky_relu,
  silu,
  gelu,
  hardswish,
  sigmoid,
  hardsigmoid
};

struct Activation {
  Function function = Function::silu;
  double negative_slope = 0;  // leaky ReLU's
};

// f(z), where z = x * scale + shift. It is worked out wherever it is needed.
struct Activated : Affine {
  Activation activation;
};

// y = f(z) * gate?, the gate being by sample.
struct Activate {
  static constexpr const char* kName = "Activate";
  Activated input;
  Tensor y;
  Tensor gate;
  auto operands() {
    return std::array{reads(input.x), reads(input.scale), reads(input.shift), reads(gate),
                      yields(y)};
  }
};

// The mean of f(z), by sample.
struct Squeeze {
  static constexpr const char* kName = "Squeeze";
  Activated input;
  Tensor mean;
  auto operands() {
    return std::array{reads(input.x), reads(input.scale), reads(input.shift), yields(mean)};
  }
};

// The gradients of a norm's gamma and beta, from that of f(z).
struct ActivateGradReduce {
  static constexpr const char* kName = "ActivateGradReduce";
  Tensor dy;
  Activated input;
  NormGrad norm;
  constexpr Matrix size() const { return matrix_of(dy); }
  auto operands() {
    return std::array{reads(dy),           reads(input.x),    reads(input.scale),
                      reads(input.shift),  reads(norm.mean),  reads(norm.inv_std),
                      writes(norm.dgamma), writes(norm.dbeta)};
  }
};

// Sums over each sample of f'(z), and of that times x - mean.
struct SlopeSums {
  Vector plain, centred;
};

// The gate's gradient. Given a norm's mean, the same pass takes the sums that SqueezeGradReduce
// needs: as they are, and weighted by dy.
struct ExciteGradReduce {
  static constexpr const char* kName = "ExciteGradReduce";
  Tensor dy;
  Activated input;
  Tensor dgate;
  Vector mean;
  SlopeSums weighted, bare;
  auto operands() {
    return std::array{reads(dy),
                      reads(input.x),
                      reads(input.scale),
                      reads(input.shift),
                      writes(dgate),
                      reads(mean),
                      writes(bare.plain),
                      writes(weighted.plain),
                      writes(bare.centred),
                      writes(weighted.centred)};
  }
};

// The gradients of gamma and beta under a gate. That of f(z) is dy * gate + dmean / pixels, in
// which only dy varies within a sample, so no further pass over the map is needed.
struct SqueezeGradReduce {
  static constexpr const char* kName = "SqueezeGradReduce";
  SlopeSums weighted, bare;
  Tensor gate, dmean, inv_std, dgamma, dbeta;
  double per_pixel = 1;  // 1 / pixels, since a division leaves a GPU thread too few registers
  auto operands() {
    return std::array{reads(weighted.plain), reads(weighted.centred),
                      reads(bare.plain),     reads(bare.centred),
                      reads(gate),           reads(dmean),
                      reads(inv_std),        writes(dgamma),
                      writes(dbeta)};
  }
  CONVOY_ELEMENTWISE Terms<2> terms(float weighted_plain, float weighted_centred, float bare_plain,
                                    float bare_centred, float gate, float dmean,
                                    float inv_std) const {
    const float spread = dmean * static_cast<float>(per_pixel);
    return {(weighted_centred * gate + bare_centred * spread) * inv_std,
            weighted_plain * gate + bare_plain * spread};
  }
};

// dz = (dy * gate? + dmean? / pixels) * f'(z). That is `norm.dx`, unless the norm has a mean: then
// it goes on through the norm, as in BnGradApply. `terms`, if present, are added to the result.
// They are whole channel groups.
struct ActivateGrad {
  static constexpr const char* kName = "ActivateGrad";
  Tensor dy;
  Activated input;
  NormGrad norm;
  std::int64_t count = 1;
  Tensor gate, dmean;
  Piece terms;
  constexpr float inverse_count() const { return 1 / static_cast<float>(count); }
  auto operands() {
    return std::array{reads(dy),          reads(input.x),      reads(input.scale),
                      reads(input.shift), reads(gate),         reads(dmean),
                      reads(norm.mean),   reads(norm.inv_std), reads(norm.dgamma),
                      reads(norm.dbeta),  reads(terms.x),      writes(norm.dx)};
  }
};

}  // namespace convoy

namespace convoy::kernels {

constexpr std::int64_t pixels_of(const Tensor& map) {
  return std::int64_t{map.shape.h} * map.shape.w;
}

}  // namespace convoy::kernels
