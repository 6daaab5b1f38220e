// The optimizer step over flat buffers, and the checks around it.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/update.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/simd-inl.h"
#include "kernels/ops/update.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

// Advances the moments, and returns the direction in which to descend.
HWY_INLINE Floats direction(const Update& op, const UpdateCoefficients& k, Floats gradient,
                            std::int64_t at, Lanes lanes) {
  if (!op.first) {
    return gradient;
  }
  const Floats first = hn::MulAdd(load(op.first, at, lanes), splat(k.first_keep),
                                  hn::Mul(gradient, splat(k.first_gain)));
  store(first, op.first, at, lanes);
  if (!op.second) {
    return op.optimizer.nesterov ? hn::MulAdd(first, splat(k.first_keep), gradient) : first;
  }
  const Floats second = hn::MulAdd(load(op.second, at, lanes), splat(k.second_keep),
                                   hn::Mul(hn::Mul(gradient, splat(k.second_gain)), gradient));
  store(second, op.second, at, lanes);
  return hn::Div(first, hn::MulAdd(hn::Sqrt(second), splat(k.second_correction), splat(k.eps)));
}

// Ranges count channel groups.
void update_groups(Update op, std::int64_t begin, std::int64_t end) {
  const UpdateCoefficients k = update_coefficients(op);
  for (std::int64_t at = begin * kChannelGroup; at < end * kChannelGroup; at += kLanes) {
    const Lanes lanes = lanes_of(end * kChannelGroup - at);
    const Floats weight = load(op.weights, at, lanes);
    const Floats gradient = hn::MulAdd(weight, splat(k.coupled_decay),
                                       hn::Mul(load(op.gradients, at, lanes), splat(k.unscale)));
    const Floats updated = hn::NegMulAdd(direction(op, k, gradient, at, lanes), splat(k.rate),
                                         hn::Mul(weight, splat(k.keep)));
    store(updated, op.weights, at, lanes);
    if (op.copy) {
      store(updated, op.copy, at, lanes);
    }
  }
}

void blend_groups(Blend op, std::int64_t begin, std::int64_t end) {
  const BlendCoefficients k = blend_coefficients(op);
  for (std::int64_t at = begin * kChannelGroup; at < end * kChannelGroup && !k.skipped;
       at += kLanes) {
    const Lanes lanes = lanes_of(end * kChannelGroup - at);
    const Floats term = hn::Mul(load(op.from, at, lanes), splat(k.gain));
    store(k.keep == 0 ? term : hn::MulAdd(load(op.to, at, lanes), splat(k.keep), term), op.to, at,
          lanes);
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
  for (std::int64_t at = begin * kChannelGroup; at < end * kChannelGroup; at += kLanes) {
    const Lanes lanes = lanes_of(end * kChannelGroup - at);
    zeros = hn::MulAdd(load(values + at, lanes), splat(0), zeros);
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

std::size_t scratch_bytes(const SumSquares& op) {
  return sizeof(double) * ceil_div(op.values.elements(), kSquaresChunk);
}

void run(const SumSquares& op, void* scratch) {
  auto* partials = static_cast<double*>(scratch);
  const std::int64_t chunks = ceil_div(op.values.elements(), kSquaresChunk);
  parallel_ranges(chunks, kSquaresChunk, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t chunk = begin; chunk < end; ++chunk) {
      const std::int64_t first = chunk * kSquaresChunk;
      partials[chunk] = HWY_DYNAMIC_DISPATCH(sum_of_squares)(
          op.values.get() + first, std::min(kSquaresChunk, op.values.elements() - first));
    }
  });
  *op.sum = std::accumulate(partials, partials + chunks, 0.0);
}

void run(const Blend& op) {
  parallel_kernel(op.to.elements() / kChannelGroup, kChannelGroup,
                  HWY_DYNAMIC_DISPATCH(blend_groups), op);
}

void run(const FindOverflow& op) {
  std::atomic<bool> overflow = false;
  parallel_ranges(op.gradients.elements() / kChannelGroup, kChannelGroup,
                  [&](std::int64_t begin, std::int64_t end) {
                    if (!HWY_DYNAMIC_DISPATCH(groups_are_finite)(op.gradients.get(), begin, end)) {
                      overflow = true;
                    }
                  });
  if (overflow) {
    op.step->overflow = 1;
  }
}

void run(const DecideStep& op) { decide_step(op); }

void run(const Update& op) {
  if (op.step->skipped == 0) {
    parallel_kernel(op.weights.elements() / kChannelGroup, kChannelGroup,
                    HWY_DYNAMIC_DISPATCH(update_groups), op);
  }
}

void run(const CommitStats& op) {
  if (op.step->skipped == 0) {
    std::copy_n(op.pending.get(), op.running.elements(), op.running.get());
  }
}

}  // namespace convoy::kernels::cpu
#endif
