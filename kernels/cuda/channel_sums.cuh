// Sums down a matrix's columns in two launches: fp32 within a block, then fp64 across blocks.
//
// A Sum says what to add up:
//   kTerms                                  sums for each channel
//   kRowsTogether                           for for_each_row
//   Sum(args, channel)                      a thread's coefficients
//   void add(args, at, Group* sums)         adds the group at element `at`
//   static void finish(args, c, totals)     writes channel c's results
#pragma once

#include "kernels/cuda/group.cuh"

namespace convoy::kernels::cuda {

// Fewer blocks than elsewhere, since the second launch reads what each of them wrote.
inline Grid sum_grid(const Matrix& size) { return matrix_grid(size, 8, kMostBlocks / 4); }

inline std::size_t partial_sum_bytes(const Matrix& size, int terms) {
  return sizeof(float) * sum_grid(size).blocks.y * terms * size.channels;
}

// A sum_grid. `partials` is [block row][term][channel].
template <class Sum, class Args>
__global__ void __launch_bounds__(kBlockThreads, 2) sum_in_blocks(Args args, float* partials) {
  const int channels = args.size.channels;
  const int channel = thread_channel();
  Group sums[Sum::kTerms] = {};
  if (channel < channels) {
    const Sum sum(args, channel);
    for_each_row<Sum::kRowsTogether>(args.size, channel,
                                     [&](std::int64_t at) { sum.add(args, at, sums); });
  }

  // The block's threads, as rows of `width` channels; then each of `width` threads sums a column.
  alignas(16) __shared__ float shared[kBlockThreads * kChannelGroup];
  const int width = static_cast<int>(blockDim.x) * kChannelGroup;
  const auto thread = static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
  const int column = static_cast<int>(blockIdx.x) * width + thread;
#pragma unroll
  for (int term = 0; term < Sum::kTerms; ++term) {
    store<float>(sums[term], shared, std::int64_t{thread} * kChannelGroup);
    __syncthreads();
    if (thread < width && column < channels) {
      float total = 0;
      for (int at = thread; at < kBlockThreads * kChannelGroup; at += width) {
        total += shared[at];
      }
      partials[(blockIdx.y * Sum::kTerms + term) * channels + column] = total;
    }
    __syncthreads();
  }
}

inline constexpr int kSumSlices = kBlockThreads / kChannelGroup;

// A block for each channel group: x runs over its channels, and y over slices of the partial sums.
template <class Sum, class Args>
__global__ void __launch_bounds__(kBlockThreads)
    sum_across_blocks(Args args, const float* partials, int count) {
  const int channels = args.size.channels;
  const int c = first_item();
  double totals[Sum::kTerms] = {};
#pragma unroll 4
  for (auto block = static_cast<int>(threadIdx.y); block < count; block += kSumSlices) {
#pragma unroll
    for (int term = 0; term < Sum::kTerms; ++term) {
      totals[term] += partials[(block * Sum::kTerms + term) * channels + c];
    }
  }
  __shared__ double shared[Sum::kTerms][kSumSlices][kChannelGroup];
#pragma unroll
  for (int term = 0; term < Sum::kTerms; ++term) {
    shared[term][threadIdx.y][threadIdx.x] = totals[term];
  }
  __syncthreads();
  if (threadIdx.y == 0) {
    for (int slice = 1; slice < kSumSlices; ++slice) {
#pragma unroll
      for (int term = 0; term < Sum::kTerms; ++term) {
        totals[term] += shared[term][slice][threadIdx.x];
      }
    }
    Sum::finish(args, c, totals);
  }
}

template <class Sum, class Args>
void sum_channels(const Args& args, void* scratch, cudaStream_t stream) {
  auto* partials = static_cast<float*>(scratch);
  const Grid grid = sum_grid(args.size);
  launch(sum_in_blocks<Sum, Args>, grid, stream, args, partials);
  launch(sum_across_blocks<Sum, Args>,
         {dim3(args.size.channels / kChannelGroup), dim3(kChannelGroup, kSumSlices)}, stream, args,
         partials, static_cast<int>(grid.blocks.y));
}

}  // namespace convoy::kernels::cuda
