// Batch norm and bias, the halves that sum by channel.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/norm_reduce.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/channel_sums.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/simd-inl.h"
#include "kernels/ops/norm.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

HWY_INLINE void add_to(float* sums, int at, Floats term) {
  store(hn::Add(load(sums, at), term), sums, at);
}

// The pivot is the first row.
void sum_statistics(BnStats op, std::int64_t begin, std::int64_t end, float* sums) {
  const int channels = op.size().channels;
  for (std::int64_t row = begin; row < end; ++row) {
    for (int c = 0; c < channels; c += lanes()) {
      const Floats x = hn::Sub(load(op.x, row * channels + c), load(op.x, c));
      add_to(sums, c, x);
      add_to(sums, channels + c, hn::Mul(x, x));
    }
  }
}

HWY_INLINE Floats centred(const NormGrad& norm, std::int64_t at, int c) {
  return hn::Sub(load(norm.x, at), load(norm.mean, c));
}

void sum_norm_gradients(BnGradReduce op, std::int64_t begin, std::int64_t end, float* sums) {
  const int channels = op.size().channels;
  for (std::int64_t row = begin; row < end; ++row) {
    for (int c = 0; c < channels; c += lanes()) {
      const std::int64_t at = row * channels + c;
      const Floats gradient = load_masked(op.dy, op.mask, at);
      add_to(sums, c, gradient);
      add_to(sums, channels + c, hn::Mul(gradient, centred(op.norms[0], at, c)));
      if (op.norms[1].x) {
        add_to(sums, 2 * channels + c, hn::Mul(gradient, centred(op.norms[1], at, c)));
      }
    }
  }
}

void sum_bias_gradients(BiasGrad op, std::int64_t begin, std::int64_t end, float* sums) {
  const int channels = op.size().channels;
  for (std::int64_t row = begin; row < end; ++row) {
    for (int c = 0; c < channels; c += lanes()) {
      const Floats gradient = load_masked(op.dy, op.mask, row * channels + c);
      add_to(sums, c, gradient);
      if (op.dx) {
        store(gradient, op.dx, row * channels + c);
      }
    }
  }
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {

HWY_EXPORT(sum_statistics);
HWY_EXPORT(sum_norm_gradients);
HWY_EXPORT(sum_bias_gradients);

std::size_t scratch_bytes(const BnStats& op) { return ChannelSums(op.size(), 2).scratch_bytes(); }

void run(const BnStats& op, void* scratch) {
  ChannelSums sums(op.size(), 2, scratch);
  sums.compute(HWY_DYNAMIC_DISPATCH(sum_statistics), op);
  for (int c = 0; c < op.size().channels; ++c) {
    write_sums(op, c, static_cast<const float*>(op.x.data)[c], sums.total(0, c), sums.total(1, c));
  }
}

std::size_t scratch_bytes(const BnGradReduce& op) {
  return ChannelSums(op.size(), 3).scratch_bytes();
}

void run(const BnGradReduce& op, void* scratch) {
  const int norms = op.norms[1].x ? 2 : 1;
  ChannelSums sums(op.size(), 1 + norms, scratch);
  sums.compute(HWY_DYNAMIC_DISPATCH(sum_norm_gradients), op);
  for (int norm = 0; norm < norms; ++norm) {
    for (int c = 0; c < op.size().channels; ++c) {
      write_norm_gradients(op.norms[norm], c, sums.total(0, c), sums.total(1 + norm, c));
    }
  }
}

std::size_t scratch_bytes(const BiasGrad& op) { return ChannelSums(op.size(), 1).scratch_bytes(); }

void run(const BiasGrad& op, void* scratch) {
  ChannelSums sums(op.size(), 1, scratch);
  sums.compute(HWY_DYNAMIC_DISPATCH(sum_bias_gradients), op);
  for (int c = 0; c < op.size().channels; ++c) {
    op.dbias[c] = static_cast<float>(sums.total(0, c));
  }
}

}  // namespace convoy::kernels::cpu
#endif
