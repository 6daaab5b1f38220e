// Sums and the like across a warp's lanes, in a fixed order.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace convoy::kernels::cuda {

inline Grid one_warp() { return {dim3(1), dim3(kWarpThreads)}; }

// Within each run of so many lanes, a power of two. Every lane takes part, and gets the result.
template <class Value, class Combine>
__device__ Value across_warp(Value value, Combine combine, int lanes = kWarpThreads) {
  constexpr unsigned kWholeWarp = 0xffffffff;
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

template <class Value>
__device__ Value warp_sum(Value value, int lanes = kWarpThreads) {
  return across_warp(value, [](Value a, Value b) { return a + b; }, lanes);
}

// For a launch of one_warp().
template <class Value>
__device__ double sum_in_warp(const Value* values, std::int64_t count) {
  double sum = 0;
  for (std::int64_t i = threadIdx.x; i < count; i += kWarpThreads) {
    sum += values[i];
  }
  return warp_sum(sum);
}

}  // namespace convoy::kernels::cuda
