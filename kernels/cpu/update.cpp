// The optimizer step over flat buffers, and the checks around it.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/update.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "kernels/common/step_math.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

// Advances the moments, and returns the direction in which to descend.
HWY_INLINE Floats direction(const UpdateArgs& args, const UpdateCoefficients& k, Floats gradient,
                            std::int64_t at) {
  if (args.first == nullptr) {
    return gradient;
  }
  const Floats first =
      hn::MulAdd(load(args.first, at), splat(k.first_keep), hn::Mul(gradient, splat(k.first_gain)));
  store(first, args.first, at);
  if (args.second == nullptr) {
    return args.optimizer.nesterov ? hn::MulAdd(first, splat(k.first_keep), gradient) : first;
  }
  const Floats second = hn::MulAdd(load(args.second, at), splat(k.second_keep),
                                   hn::Mul(hn::Mul(gradient, splat(k.second_gain)), gradient));
  store(second, args.second, at);
  return hn::Div(first, hn::MulAdd(hn::Sqrt(second), splat(k.second_correction), splat(k.eps)));
}

// Ranges count channel groups.
void update_groups(UpdateArgs args, std::int64_t begin, std::int64_t end) {
  const UpdateCoefficients k = update_coefficients(args);
  for (std::int64_t at = begin * kChannelGroup; at < end * kChannelGroup; at += lanes()) {
    const Floats weight = load(args.weights, at);
    const Floats gradient = hn::MulAdd(weight, splat(k.coupled_decay),
                                       hn::Mul(load(args.gradients, at), splat(k.unscale)));
    const Floats updated = hn::NegMulAdd(direction(args, k, gradient, at), splat(k.rate),
                                         hn::Mul(weight, splat(k.keep)));
    store(updated, args.weights, at);
    if (args.copy != nullptr) {
      store(updated, args.copy, at);
    }
  }
}

void blend_groups(BlendArgs args, std::int64_t begin, std::int64_t end) {
  const BlendCoefficients k = blend_coefficients(args);
  for (std::int64_t at = begin * kChannelGroup; at < end * kChannelGroup && !k.skipped;
       at += lanes()) {
    const Floats term = hn::Mul(load(args.from, at), splat(k.gain));
    store(k.keep == 0 ? term : hn::MulAdd(load(args.to, at), splat(k.keep), term), args.to, at);
  }
}

double sum_of_squares(const float* values, std::int64_t count) {
  double sums[kChannelGroup] = {};
  for (std::int64_t at = 0; at < count; at += kChannelGroup) {
    for (int i = 0; i < kChannelGroup; ++i) {
      sums[i] += double{values[at + i]} * values[at + i];
    }
  }
  return std::accumulate(sums, sums + kChannelGroup, 0.0);
}

bool groups_are_finite(const float* values, std::int64_t begin, std::int64_t end) {
  Floats zeros = splat(0);  // x * 0 is zero, unless x is infinite or NaN
  for (std::int64_t at = begin * kChannelGroup; at < end * kChannelGroup; at += lanes()) {
    zeros = hn::MulAdd(load(values, at), splat(0), zeros);
  }
  return hn::AllFalse(Tag(), hn::IsNaN(zeros));
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {

HWY_EXPORT(update_groups);
HWY_EXPORT(groups_are_finite);
HWY_EXPORT(blend_groups);
HWY_EXPORT(sum_of_squares);

constexpr std::int64_t kSquaresChunk = 1 << 13;

std::size_t scratch_bytes(const SumSquaresArgs& args) {
  return sizeof(double) * ceil_div(args.count, kSquaresChunk);
}

void run(const SumSquaresArgs& args, void* scratch) {
  auto* partials = static_cast<double*>(scratch);
  const std::int64_t chunks = ceil_div(args.count, kSquaresChunk);
  parallel_ranges(chunks, kSquaresChunk, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t chunk = begin; chunk < end; ++chunk) {
      const std::int64_t first = chunk * kSquaresChunk;
      partials[chunk] = HWY_DYNAMIC_DISPATCH(sum_of_squares)(
          args.values + first, std::min(kSquaresChunk, args.count - first));
    }
  });
  *args.sum = std::accumulate(partials, partials + chunks, 0.0);
}

void run(const BlendArgs& args) {
  parallel_kernel(args.count / kChannelGroup, kChannelGroup, HWY_DYNAMIC_DISPATCH(blend_groups),
                  args);
}

void run(const FindOverflowArgs& args) {
  std::atomic<bool> overflow = false;
  parallel_ranges(args.count / kChannelGroup, kChannelGroup,
                  [&](std::int64_t begin, std::int64_t end) {
                    if (!HWY_DYNAMIC_DISPATCH(groups_are_finite)(args.gradients, begin, end)) {
                      overflow = true;
                    }
                  });
  if (overflow) {
    args.step->overflow = 1;
  }
}

void run(const DecideStepArgs& args) { decide_step(args); }

void run(const UpdateArgs& args) {
  if (args.step->skipped == 0) {
    parallel_kernel(args.count / kChannelGroup, kChannelGroup, HWY_DYNAMIC_DISPATCH(update_groups),
                    args);
  }
}

void run(const CommitStatsArgs& args) {
  if (args.step->skipped == 0) {
    std::copy_n(args.pending, args.count, args.running);
  }
}

}  // namespace convoy::kernels::cpu
#endif
