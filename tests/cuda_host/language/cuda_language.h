// Makes CUDA C++ mean something to a host compiler. It is included ahead of each kernel source.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cmath>
#include <cstring>

#include "tests/cuda_host/stand_in/fibers.h"

#undef __global__
#undef __device__
#undef __shared__
#undef __forceinline__
#undef __launch_bounds__
#define __global__
#define __device__
#define __shared__ static  // one block runs at a time
#define __forceinline__ inline
#define __launch_bounds__(...)

#define threadIdx (::convoy::stand_in::position().thread)
#define blockIdx (::convoy::stand_in::position().block)
#define blockDim (::convoy::stand_in::position().threads)
#define gridDim (::convoy::stand_in::position().blocks)

inline void __syncthreads() { convoy::stand_in::barrier(); }

template <class T>
T __ldg(const T* address) {
  return *address;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = convoy::stand_in::shuffle_xor(mask, bits, distance);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}
