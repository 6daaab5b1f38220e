// Batch norm and bias, the halves that sum by channel.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/norm_reduce.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/norm_math.h"
#include "kernels/cpu/channel_sums.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

HWY_INLINE void add_to(float* sums, int at, Floats term) {
  store(hn::Add(load(sums, at), term), sums, at);
}

// The pivot is the first row.
void sum_statistics(BnStatsArgs args, std::int64_t begin, std::int64_t end, float* sums) {
  const int channels = args.size.channels;
  for (std::int64_t row = begin; row < end; ++row) {
    for (int c = 0; c < channels; c += lanes()) {
      const Floats x = hn::Sub(load(args.x, row * channels + c), load(args.x, c));
      add_to(sums, c, x);
      add_to(sums, channels + c, hn::Mul(x, x));
    }
  }
}

HWY_INLINE Floats centred(const NormGradArgs& norm, std::int64_t at, int c) {
  return hn::Sub(load(norm.x, at), load(norm.mean, c));
}

void sum_norm_gradients(BnGradReduceArgs args, std::int64_t begin, std::int64_t end, float* sums) {
  const int channels = args.size.channels;
  for (std::int64_t row = begin; row < end; ++row) {
    for (int c = 0; c < channels; c += lanes()) {
      const std::int64_t at = row * channels + c;
      const Floats gradient = load_masked(args.dy, args.mask, at);
      add_to(sums, c, gradient);
      add_to(sums, channels + c, hn::Mul(gradient, centred(args.norms[0], at, c)));
      if (args.norms[1].x != nullptr) {
        add_to(sums, 2 * channels + c, hn::Mul(gradient, centred(args.norms[1], at, c)));
      }
    }
  }
}

void sum_bias_gradients(BiasGradArgs args, std::int64_t begin, std::int64_t end, float* sums) {
  const int channels = args.size.channels;
  for (std::int64_t row = begin; row < end; ++row) {
    for (int c = 0; c < channels; c += lanes()) {
      const Floats gradient = load_masked(args.dy, args.mask, row * channels + c);
      add_to(sums, c, gradient);
      if (args.dx != nullptr) {
        store(gradient, args.dx, row * channels + c);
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

std::size_t scratch_bytes(const BnStatsArgs& args) {
  return ChannelSums(args.size, 2).scratch_bytes();
}

void run(const BnStatsArgs& args, void* scratch) {
  ChannelSums sums(args.size, 2, scratch);
  sums.compute(HWY_DYNAMIC_DISPATCH(sum_statistics), args);
  for (int c = 0; c < args.size.channels; ++c) {
    write_sums(args, c, static_cast<const float*>(args.x)[c], sums.total(0, c), sums.total(1, c));
  }
}

std::size_t scratch_bytes(const BnGradReduceArgs& args) {
  return ChannelSums(args.size, 3).scratch_bytes();
}

void run(const BnGradReduceArgs& args, void* scratch) {
  const int norms = args.norms[1].x != nullptr ? 2 : 1;
  ChannelSums sums(args.size, 1 + norms, scratch);
  sums.compute(HWY_DYNAMIC_DISPATCH(sum_norm_gradients), args);
  for (int norm = 0; norm < norms; ++norm) {
    for (int c = 0; c < args.size.channels; ++c) {
      write_norm_gradients(args.norms[norm], c, sums.total(0, c), sums.total(1 + norm, c));
    }
  }
}

std::size_t scratch_bytes(const BiasGradArgs& args) {
  return ChannelSums(args.size, 1).scratch_bytes();
}

void run(const BiasGradArgs& args, void* scratch) {
  ChannelSums sums(args.size, 1, scratch);
  sums.compute(HWY_DYNAMIC_DISPATCH(sum_bias_gradients), args);
  for (int c = 0; c < args.size.channels; ++c) {
    args.dbias[c] = static_cast<float>(sums.total(0, c));
  }
}

}  // namespace convoy::kernels::cpu
#endif
