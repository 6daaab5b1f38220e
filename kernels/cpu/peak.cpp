// Multiply-adds on registers alone: the most arithmetic that the processor can do.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/peak.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <atomic>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Returns the FLOPs. Each chain settles at 1, so their total counts the lanes at work.
double run_chains(std::int64_t rounds) {
  constexpr int kChains = 12;  // more than two units have in flight
  const hn::ScalableTag<float> tag;
  const auto half = hn::Set(tag, 0.5F);
  hn::Vec<decltype(tag)> chains[kChains];
  for (int i = 0; i < kChains; ++i) {
    chains[i] = hn::Set(tag, static_cast<float>(i + 2));
  }
  for (std::int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (auto& chain : chains) {
      chain = hn::MulAdd(chain, half, half);
    }
  }
  double lanes = 0;
#pragma GCC unroll 12
  for (const auto& chain : chains) {
    lanes += hn::GetLane(hn::SumOfLanes(tag, chain));
  }
  return 2 * lanes * static_cast<double>(rounds);
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {

HWY_EXPORT(run_chains);

// Better targets have lower bits.
void keep_from_avx512() { hwy::DisableTargets(HWY_AVX2 - 1); }
void keep_from_avx2() { hwy::DisableTargets(HWY_SSE4 - 1); }

double exercise_multipliers() {
  constexpr std::int64_t kRounds = 1 << 22;
  std::atomic<double> flops = 0;
  parallel_ranges(thread_count(), kRounds, [&](std::int64_t begin, std::int64_t end) {
    flops += HWY_DYNAMIC_DISPATCH(run_chains)(kRounds * (end - begin));
  });
  return flops;
}

}  // namespace convoy::kernels::cpu
#endif
