// Batch norm and bias, the elementwise halves of forward and backward.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/norm_apply.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/simd-inl.h"
#include "kernels/ops/norm.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

// Arguments come by value, so that the compiler knows that no store changes them.
void apply_rows(BnApply op, std::int64_t begin, std::int64_t end) {
  const int channels = op.size().channels;
  for (std::int64_t row = begin; row < end; ++row) {
    for (int c = 0; c < channels; c += lanes()) {
      const std::int64_t at = row * channels + c;
      Floats y = load_affine(op.main, at, c);
      if (op.residual.x) {
        y = hn::Add(y, load_affine(op.residual, at, c));
      }
      if (op.relu) {
        const Mask passes = hn::Not(hn::Le(y, splat(0)));  // NaN passes
        y = hn::IfThenElseZero(passes, y);
        if (op.mask) {
          store_mask(passes, op.mask, at);
        }
      }
      store(y, op.y, at);
    }
  }
}

void scale_rows(Scale op, std::int64_t begin, std::int64_t end) {
  for (std::int64_t at = begin * op.size().channels; at < end * op.size().channels; at += lanes()) {
    store(hn::Mul(load_masked(op.x, op.mask, at), splat(static_cast<float>(op.factor))), op.y, at);
  }
}

HWY_INLINE void store_norm_gradient(const NormGrad& norm, const float* slopes, int channels,
                                    Floats gradient, std::int64_t at, int c) {
  const Floats centred = hn::Sub(load(norm.x, at), load(norm.mean, c));
  const Floats correction = hn::MulAdd(centred, load(slopes, c), load(slopes, channels + c));
  store(hn::MulAdd(gradient, load(norm.scale, c), correction), norm.dx, at);
}

// `coefficients` is [norm][slope, offset][channel].
void gradient_rows(BnGradApply op, const float* coefficients, std::int64_t begin,
                   std::int64_t end) {
  const int channels = op.size().channels;
  const float* second = coefficients + std::int64_t{2} * channels;
  for (std::int64_t row = begin; row < end; ++row) {
    for (int c = 0; c < channels; c += lanes()) {
      const std::int64_t at = row * channels + c;
      const Floats gradient = load_masked(op.dy, op.mask, at);
      store_norm_gradient(op.norms[0], coefficients, channels, gradient, at, c);
      if (op.norms[1].x) {
        store_norm_gradient(op.norms[1], second, channels, gradient, at, c);
      }
      if (op.dresidual) {
        store(gradient, op.dresidual, at);
      }
    }
  }
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {

HWY_EXPORT(apply_rows);
HWY_EXPORT(scale_rows);
HWY_EXPORT(gradient_rows);

void run(const BnFinalize& op) {
  for (int c = 0; c < op.mean.shape.c; ++c) {
    finalize_channel(op, c);
  }
}

void run(const BnFold& op) {
  for (int c = 0; c < op.scale.shape.c; ++c) {
    fold_channel(op, c);
  }
}

void run(const BnApply& op) {
  parallel_kernel(op.size().rows, op.size().channels, HWY_DYNAMIC_DISPATCH(apply_rows), op);
}

void run(const Scale& op) {
  parallel_kernel(op.size().rows, op.size().channels, HWY_DYNAMIC_DISPATCH(scale_rows), op);
}

std::size_t scratch_bytes(const BnGradApply& op) { return sizeof(float) * 4 * op.size().channels; }

void run(const BnGradApply& op, void* scratch) {
  const std::int64_t channels = op.size().channels;
  auto* coefficients = static_cast<float*>(scratch);
  float* next = coefficients;
  for (const NormGrad& norm : op.norms) {
    for (int c = 0; norm.x && c < channels; ++c) {
      const auto [slope, offset] = norm_backward(norm.scale[c], norm.inv_std[c], norm.dgamma[c],
                                                 norm.dbeta[c], op.inverse_count());
      next[c] = slope;
      next[channels + c] = offset;
    }
    next += 2 * channels;
  }
  parallel_ranges(op.size().rows, channels, [&](std::int64_t begin, std::int64_t end) {
    HWY_DYNAMIC_DISPATCH(gradient_rows)(op, coefficients, begin, end);
  });
}

}  // namespace convoy::kernels::cpu
#endif
