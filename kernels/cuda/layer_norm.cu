// Layer norm in one pass each way. x of a block's threads runs over one pixel's channel groups, of
// which each thread holds one, and y over pixels.
#include <bit>

#include "kernels/cuda/any_type.cuh"
#include "kernels/cuda/channel_sums.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/warp.cuh"

namespace convoy::kernels::cuda {
namespace {

constexpr int kRowsAhead = 2;
constexpr int kMostGradientBlocks = 512;  // each writes a whole set of partial sums

Grid pixel_teams(const Tensor& map, int most_blocks) {
  const unsigned lanes = std::bit_ceil<unsigned>(map.shape.c / kChannelGroup);
  const unsigned height = kBlockThreads / lanes;
  const auto blocks = ceil_div<std::int64_t>(map.shape.rows(), std::int64_t{height} * 8);
  return {dim3(static_cast<unsigned>(std::min<std::int64_t>(blocks, most_blocks))),
          dim3(lanes, height)};
}

// Replaces each of a thread's terms with the sum over its pixel. The whole block calls it.
template <int Count>
__device__ __forceinline__ void sum_across_pixel(float (&terms)[Count]) {
  const auto lanes = static_cast<int>(blockDim.x);
#pragma unroll
  for (float& term : terms) {
    term = warp_sum(term, lanes < kWarpThreads ? lanes : kWarpThreads);
  }
  if (lanes <= kWarpThreads) {
    return;
  }
  __shared__ float of_warps[kBlockThreads / kWarpThreads][Count];
  const int first = static_cast<int>(threadIdx.y) * lanes / kWarpThreads;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (threadIdx.x % kWarpThreads == 0) {
      of_warps[first + threadIdx.x / kWarpThreads][i] = terms[i];
    }
    terms[i] = 0;
  }
  __syncthreads();
#pragma unroll 1
  for (int warp = first; warp < first + lanes / kWarpThreads; ++warp) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      terms[i] += of_warps[warp][i];
    }
  }
  __syncthreads();
}

// A thread's place at one turn of its block.
struct Turn {
  int row;
  std::int64_t at;
  int real;  // how many of its channels are no padding: none for a thread beyond the tensor
  bool inside;
  std::int64_t ahead;  // a later turn's element, or negative

  __device__ __forceinline__ Packed<float> fetch_from(const Tensor& map) const {
    if (ahead >= 0) {
      ask_for(map, ahead);
    }
    return inside ? fetch(map, at) : Packed<float>{};
  }
};

// All of a block's threads take the same number of turns, since they meet in each.
template <class Visit>
__device__ __forceinline__ void for_each_turn(const Tensor& map, int channel, Visit visit) {
  const auto rows = static_cast<int>(map.shape.rows());
  const auto height = static_cast<int>(blockDim.y);
  const int turns = ceil_div(rows, static_cast<int>(gridDim.x) * height);
  int row = static_cast<int>(blockIdx.x) * turns * height + static_cast<int>(threadIdx.y);
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn, row += height) {
    const bool inside = row < rows && channel < map.shape.c;
    const std::int64_t at = std::int64_t{row} * map.shape.c + channel;
    const bool has_more = inside && turn + kRowsAhead < turns && row + kRowsAhead * height < rows;
    visit(Turn{row, at, inside ? map.channels() - channel : 0, inside,
               has_more ? at + std::int64_t{kRowsAhead} * height * map.shape.c : -1});
  }
}

__device__ __forceinline__ Group coefficients(const Vector& by_channel, int channel) {
  return channel < by_channel.shape.c ? load_or(0, by_channel, channel) : Group{};
}

// The variance is summed around the mean, so that a large mean does not swamp it.
__global__ void __launch_bounds__(kBlockThreads, 2) normalise_pixels(LayerNorm op) {
  const int channel = static_cast<int>(threadIdx.x) * kChannelGroup;
  const Group bias = coefficients(op.bias, channel);
  const Group gamma = coefficients(op.gamma, channel);
  const Group beta = coefficients(op.beta, channel);
  const float share = 1 / static_cast<float>(op.x.channels());
  for_each_turn(op.x, channel, [&](const Turn& turn) {
    Group x = widened(op.x.type, turn.fetch_from(op.x));
    float sum[1] = {};
#pragma unroll
    for (int i = 0; i < kChannelGroup; ++i) {
      x[i] += bias[i];
      sum[0] += i < turn.real ? x[i] : 0;
    }
    sum_across_pixel(sum);
    const float mean = sum[0] * share;
    float squares[1] = {};
#pragma unroll
    for (int i = 0; i < kChannelGroup; ++i) {
      x[i] = i < turn.real ? x[i] - mean : 0;
      squares[0] = fmaf(x[i], x[i], squares[0]);
    }
    sum_across_pixel(squares);
    const float inv_std = 1 / sqrtf(fmaf(squares[0], share, static_cast<float>(op.epsilon)));
    if (turn.inside) {
      store_real([&](int i) { return fmaf(x[i] * inv_std, gamma[i], beta[i]); }, op.y, turn.at,
                 channel);
    }
    if (turn.inside && channel == 0) {
      op.mean[turn.row] = mean;
      op.inv_std[turn.row] = inv_std;
    }
  });
}

struct ParameterSums {
  static constexpr int kTerms = 3;

  __device__ static void finish(const LayerNormGrad& op, int c, const double* totals) {
    write_gradients(op, c, totals[0], totals[1], totals[2]);
  }
};

// `partials` is [block][dgamma, dbeta, dbias][channel].
__global__ void __launch_bounds__(kBlockThreads, 2)
    differentiate_pixels(LayerNormGrad op, float* partials) {
  const int channel = static_cast<int>(threadIdx.x) * kChannelGroup;
  const Group bias = coefficients(op.bias, channel);
  const Group gamma = coefficients(op.gamma, channel);
  const float share = 1 / static_cast<float>(op.x.channels());
  Group sums[ParameterSums::kTerms] = {};
  for_each_turn(op.x, channel, [&](const Turn& turn) {
    const Packed<float> x_bits = turn.fetch_from(op.x);
    const Packed<float> dy_bits = turn.fetch_from(op.dy);
    const float mean = turn.inside ? __ldg(op.mean.get() + turn.row) : 0;
    const float inv_std = turn.inside ? __ldg(op.inv_std.get() + turn.row) : 0;
    Group x = widened(op.x.type, x_bits);
    Group gradient = widened(op.x.type, dy_bits);
    float taken[2] = {};
#pragma unroll
    for (int i = 0; i < kChannelGroup; ++i) {
      x[i] = (x[i] + bias[i] - mean) * inv_std;
      sums[0][i] = fmaf(gradient[i], x[i], sums[0][i]);
      sums[1][i] += gradient[i];
      gradient[i] = i < turn.real ? gradient[i] * gamma[i] : 0;
      taken[0] = fmaf(gradient[i], x[i], taken[0]);
      taken[1] += gradient[i];
    }
    sum_across_pixel(taken);
    const Group dx = make_group(
        [&](int i) { return (gradient[i] - fmaf(x[i], taken[0], taken[1]) * share) * inv_std; });
    sums[2] = make_group([&](int i) { return sums[2][i] + dx[i]; });
    if (turn.inside && op.dx) {
      store_real([&](int i) { return dx[i]; }, op.dx, turn.at, channel);
    }
  });
  const int channels = op.x.shape.c;
  sum_down_block<ParameterSums::kTerms>(
      sums, 0, channels, partials + std::int64_t{blockIdx.x} * ParameterSums::kTerms * channels);
}

}  // namespace

void run(const LayerNorm& op, cudaStream_t stream) {
  launch(normalise_pixels, pixel_teams(op.x, 8 * kMostBlocks), stream, op);
}

std::size_t scratch_bytes(const LayerNormGrad& op) {
  return sizeof(float) * pixel_teams(op.x, kMostGradientBlocks).blocks.x * ParameterSums::kTerms *
         op.x.shape.c;
}

void run(const LayerNormGrad& op, void* scratch, cudaStream_t stream) {
  auto* partials = static_cast<float*>(scratch);
  const Grid grid = pixel_teams(op.x, kMostGradientBlocks);
  launch(differentiate_pixels, grid, stream, op, partials);
  total_channels<ParameterSums>(op, partials, static_cast<int>(grid.blocks.x), stream);
}

}  // namespace convoy::kernels::cuda
