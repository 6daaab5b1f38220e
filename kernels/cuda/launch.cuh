// The one place that launches kernels or holds PTX. All other kernel source is also valid C++.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/errors.h"
#include "kernels/cuda/grid.h"

namespace convoy::kernels::cuda {

__device__ inline std::uint64_t nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Asks for memory to be brought into the L2 cache, which takes no register to wait in.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

// A GPU has an instruction for each. The second is for x from 1 to 2^126.
__device__ __forceinline__ float fast_exp(float x) { return __expf(x); }
__device__ __forceinline__ float fast_reciprocal(float x) { return __fdividef(1, x); }

// start + step * count in one instruction. Left to itself, the compiler takes four.
__device__ __forceinline__ char* stepped(char* start, unsigned step, unsigned count) {
  char* sum = nullptr;
  asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(sum) : "r"(step), "r"(count), "l"(start));
  return sum;
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), const Grid& grid, cudaStream_t stream,
            std::type_identity_t<Parameters>... arguments) {
  void* addresses[] = {&arguments...};
  // Unlike <<<>>> and cudaGetLastError, this cannot report an error that a library left behind.
  check(cudaLaunchKernel(kernel, grid.blocks, grid.threads, addresses, 0, stream),
        "cudaLaunchKernel");
}

}  // namespace convoy::kernels::cuda
