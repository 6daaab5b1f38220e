// Batch norm and bias, the elementwise halves of forward and backward.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/norm_apply.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/norm_math.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

// Arguments come by value, so that the compiler knows that no store changes them.
void apply_rows(BnApplyArgs args, std::int64_t begin, std::int64_t end) {
  const int channels = args.size.channels;
  for (std::int64_t row = begin; row < end; ++row) {
    for (int c = 0; c < channels; c += lanes()) {
      const std::int64_t at = row * channels + c;
      Floats y = load_affine(args.main, at, c);
      if (args.residual.x != nullptr) {
        y = hn::Add(y, load_affine(args.residual, at, c));
      }
      if (args.relu) {
        const Mask passes = hn::Not(hn::Le(y, splat(0)));  // NaN passes
        y = hn::IfThenElseZero(passes, y);
        if (args.mask != nullptr) {
          store_mask(passes, args.mask, at);
        }
      }
      store(y, args.y, at);
    }
  }
}

void scale_rows(ScaleArgs args, std::int64_t begin, std::int64_t end) {
  for (std::int64_t at = begin * args.size.channels; at < end * args.size.channels; at += lanes()) {
    store(hn::Mul(load_masked(args.x, args.mask, at), splat(args.factor)), args.y, at);
  }
}

HWY_INLINE void store_norm_gradient(const NormGradArgs& norm, const float* slopes, int channels,
                                    Floats gradient, std::int64_t at, int c) {
  const Floats centred = hn::Sub(load(norm.x, at), load(norm.mean, c));
  const Floats correction = hn::MulAdd(centred, load(slopes, c), load(slopes, channels + c));
  store(hn::MulAdd(gradient, load(norm.scale, c), correction), norm.dx, at);
}

// `coefficients` is [norm][slope, offset][channel].
void gradient_rows(BnGradApplyArgs args, const float* coefficients, std::int64_t begin,
                   std::int64_t end) {
  const int channels = args.size.channels;
  const float* second = coefficients + std::int64_t{2} * channels;
  for (std::int64_t row = begin; row < end; ++row) {
    for (int c = 0; c < channels; c += lanes()) {
      const std::int64_t at = row * channels + c;
      const Floats gradient = load_masked(args.dy, args.mask, at);
      store_norm_gradient(args.norms[0], coefficients, channels, gradient, at, c);
      if (args.norms[1].x != nullptr) {
        store_norm_gradient(args.norms[1], second, channels, gradient, at, c);
      }
      if (args.dresidual != nullptr) {
        store(gradient, args.dresidual, at);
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

void run(const BnFinalizeArgs& args) {
  for (int c = 0; c < args.norm.channels; ++c) {
    finalize_channel(args, c);
  }
}

void run(const BnFoldArgs& args) {
  for (int c = 0; c < args.channels; ++c) {
    fold_channel(args, c);
  }
}

void run(const BnApplyArgs& args) {
  parallel_kernel(args.size.rows, args.size.channels, HWY_DYNAMIC_DISPATCH(apply_rows), args);
}

void run(const ScaleArgs& args) {
  parallel_kernel(args.size.rows, args.size.channels, HWY_DYNAMIC_DISPATCH(scale_rows), args);
}

std::size_t scratch_bytes(const BnGradApplyArgs& args) {
  return sizeof(float) * 4 * args.size.channels;
}

void run(const BnGradApplyArgs& args, void* scratch) {
  const std::int64_t channels = args.size.channels;
  auto* coefficients = static_cast<float*>(scratch);
  float* next = coefficients;
  for (const NormGradArgs& norm : args.norms) {
    for (int c = 0; norm.x != nullptr && c < channels; ++c) {
      const auto [slope, offset] = norm_backward(norm.scale[c], norm.inv_std[c], norm.dgamma[c],
                                                 norm.dbeta[c], args.inverse_count);
      next[c] = slope;
      next[channels + c] = offset;
    }
    next += 2 * channels;
  }
  parallel_ranges(args.size.rows, channels, [&](std::int64_t begin, std::int64_t end) {
    HWY_DYNAMIC_DISPATCH(gradient_rows)(args, coefficients, begin, end);
  });
}

}  // namespace convoy::kernels::cpu
#endif
