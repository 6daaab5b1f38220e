// Sums down a matrix's columns in two launches: fp32 within a block, then fp64 across blocks.
//
// A Sum says what to add up:
//   kTerms                                  sums for each channel
//   kRowsTogether                           for for_each_row
//   Sum(op, channel)                      a thread's coefficients
//   void add(op, at, Group* sums)         adds the group at element `at`
//   static void finish(op, c, totals)     writes channel c's results
#pragma once

#include "kernels/cuda/group.cuh"

namespace convoy::kernels::cuda {

// So few blocks that an A100 or H100 holds all at once, as rows_backwards needs.
inline Grid sum_grid(const Matrix& size) { return matrix_grid(size, 8, 320); }

inline std::size_t partial_sum_bytes(const Matrix& size, int terms) {
  return sizeof(float) * sum_grid(size).blocks.y * terms * size.channels;
}

// Adds up the sums of a block's rows of threads, into totals[term][channel]. All threads call it.
template <int Terms>
__device__ __forceinline__ void sum_down_block(const Group* sums, int first_channel, int channels,
                                               float* totals) {
  // The block's threads, as rows of `width` channels; then a thread sums a column.
  alignas(16) __shared__ float shared[kBlockThreads * kChannelGroup];
  const int width = static_cast<int>(blockDim.x) * kChannelGroup;
  const auto thread = static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
  const auto threads = static_cast<int>(blockDim.x * blockDim.y);
#pragma unroll
  for (int term = 0; term < Terms; ++term) {
    store<float>(sums[term], shared, std::int64_t{thread} * kChannelGroup);
    __syncthreads();
#pragma unroll 1
    for (int column = thread; column < width && first_channel + column < channels;
         column += threads) {
      float total = 0;
      for (int at = column; at < threads * kChannelGroup; at += width) {
        total += shared[at];
      }
      totals[term * channels + first_channel + column] = total;
    }
    __syncthreads();
  }
}

// A sum_grid. `partials` is [block row][term][channel].
template <class Sum, class Op>
__global__ void __launch_bounds__(kBlockThreads, 2) sum_in_blocks(Op op, float* partials) {
  const int channels = op.size().channels;
  const int channel = thread_channel();
  Group sums[Sum::kTerms] = {};
  if (channel < channels) {
    const Sum sum(op, channel);
    for_each_row<Sum::kRowsTogether>(rows_backwards(op.size().rows), channels, channel,
                                     [&](std::int64_t at) { sum.add(op, at, sums); });
  }
  sum_down_block<Sum::kTerms>(sums, static_cast<int>(blockIdx.x * blockDim.x) * kChannelGroup,
                              channels,
                              partials + std::int64_t{blockIdx.y} * Sum::kTerms * channels);
}

inline constexpr int kSumSlices = kBlockThreads / kChannelGroup;

// A block for each channel group: x runs over its channels, and y over slices of the partial sums.
template <class Sum, class Op>
__global__ void __launch_bounds__(kBlockThreads)
    sum_across_blocks(Op op, const float* partials, int count) {
  const int channels = op.size().channels;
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
    Sum::finish(op, c, totals);
  }
}

// The second launch alone, for so many sets of partial sums. It needs only kTerms and finish().
template <class Sum, class Op>
void total_channels(const Op& op, const float* partials, int count, cudaStream_t stream) {
  launch(sum_across_blocks<Sum, Op>,
         {dim3(op.size().channels / kChannelGroup), dim3(kChannelGroup, kSumSlices)}, stream, op,
         partials, count);
}

template <class Sum, class Op>
void sum_channels(const Op& op, void* scratch, cudaStream_t stream) {
  auto* partials = static_cast<float*>(scratch);
  const Grid grid = sum_grid(op.size());
  launch(sum_in_blocks<Sum, Op>, grid, stream, op, partials);
  total_channels<Sum>(op, partials, static_cast<int>(grid.blocks.y), stream);
}

}  // namespace convoy::kernels::cuda
