// Batch norm, and the other operations that scale and shift by channel.
#pragma once

#include <array>

#include "compiler/plan/ops/operand.h"

namespace convoy {

// `sums` is f64 [2, C]: each channel's sum, then its sum of squares.
struct BnStats {
  static constexpr const char* kName = "BnStats";
  Tensor x, sums;
  Operands operands() { return {reads(x), writes(sums)}; }
};

// A batch norm's persistent tensors.
struct NormState {
  Tensor gamma, beta, running_mean, running_var;
};

// Turns the sums over `count` values into the norm's coefficients, and writes what the running
// statistics will become if the step is not skipped.
struct BnFinalize {
  static constexpr const char* kName = "BnFinalize";
  Tensor sums;
  std::int64_t count = 0;
  NormState norm;
  Tensor pending_mean, pending_var, mean, inv_std, scale, shift;
  Operands operands() {
    return {reads(sums),
            reads(norm.gamma),
            reads(norm.beta),
            reads(norm.running_mean),
            reads(norm.running_var),
            writes(pending_mean),
            writes(pending_var),
            writes(mean),
            writes(inv_std),
            writes(scale),
            writes(shift)};
  }
};

// The coefficients for evaluation, from the running statistics.
struct BnFold {
  static constexpr const char* kName = "BnFold";
  NormState norm;
  Tensor scale, shift;
  Operands operands() {
    return {reads(norm.gamma),       reads(norm.beta), reads(norm.running_mean),
            reads(norm.running_var), writes(scale),    writes(shift)};
  }
};

// x * scale + shift by channel. A norm has both coefficients, a bias only the shift, and an
// identity shortcut neither.
struct Affine {
  Tensor x, scale, shift;
};

// y = relu?(main + residual?).
struct BnApply {
  static constexpr const char* kName = "BnApply";
  Affine main, residual;
  bool relu = false;
  Tensor y, mask;
  Operands operands() {
    return {reads(main.x),         reads(main.scale),     reads(main.shift), reads(residual.x),
            reads(residual.scale), reads(residual.shift), writes(y),         writes(mask)};
  }
};

// y = x * factor where the mask is set or absent, and zero elsewhere. It is its own gradient.
struct Scale {
  static constexpr const char* kName = "Scale";
  Tensor x, mask, y;
  double factor = 1;
  Operands operands() { return {reads(x), reads(mask), writes(y)}; }
};

// One norm in the backward pass. A projection block has two, which share their incoming gradient;
// elsewhere the second is absent.
struct NormGrad {
  Tensor x, mean, inv_std, scale, dgamma, dbeta, dx;
};

using NormGrads = std::array<NormGrad, 2>;

// The gradients of gamma and beta, from dy where the mask is set or absent.
struct BnGradReduce {
  static constexpr const char* kName = "BnGradReduce";
  Tensor dy, mask;
  NormGrads norms;
  Operands operands() {
    Operands all = {reads(dy), reads(mask)};
    for (NormGrad& norm : norms) {
      all.insert(all.end(), {reads(norm.x), reads(norm.mean), reads(norm.inv_std),
                             writes(norm.dgamma), writes(norm.dbeta)});
    }
    return all;
  }
};

// The gradients of the norms' inputs. `dresidual`, for an identity shortcut, is the masked dy.
struct BnGradApply {
  static constexpr const char* kName = "BnGradApply";
  Tensor dy, mask;
  NormGrads norms;
  std::int64_t count = 0;
  Tensor dresidual;
  Operands operands() {
    Operands all = {reads(dy), reads(mask), writes(dresidual)};
    for (NormGrad& norm : norms) {
      all.insert(all.end(),
                 {reads(norm.x), reads(norm.mean), reads(norm.inv_std), reads(norm.scale),
                  reads(norm.dgamma), reads(norm.dbeta), writes(norm.dx)});
    }
    return all;
  }
};

// dbias sums dy by channel. With a mask it sums the masked dy, which it also writes to dx.
struct BiasGrad {
  static constexpr const char* kName = "BiasGrad";
  Tensor dy, mask, dx, dbias;
  Operands operands() { return {reads(dy), reads(mask), writes(dx), writes(dbias)}; }
};

}  // namespace convoy
