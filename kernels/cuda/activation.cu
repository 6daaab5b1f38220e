// Activation functions with their norms and gates. A thread takes one channel group of a pixel at a
// time, and asks for later rows meanwhile.
#include "kernels/cuda/any_type.cuh"
#include "kernels/cuda/channel_sums.cuh"
#include "kernels/cuda/functions.cuh"
#include "kernels/cuda/kernels.h"

namespace convoy::kernels::cuda {
namespace {

constexpr int kRowsAhead = 2;

// Calls visit(row, first element, x, dy) for a thread's rows. dy may be absent.
template <class Visit>
__device__ __forceinline__ void for_each_pixel(Rows rows, int channel, const Tensor& x,
                                               const Tensor& dy, Visit visit) {
  const std::int64_t step = std::int64_t{rows.step} * x.shape.c;
  std::int64_t at = std::int64_t{rows.first} * x.shape.c + channel;
#pragma unroll 1
  for (; rows.count > 0; --rows.count, rows.first += rows.step, at += step) {
    const Packed<float> own = fetch(x, at);
    const Packed<float> gradient = fetch(dy, at);
    if (rows.count > kRowsAhead) {
      ask_for(x, at + kRowsAhead * step);
      ask_for(dy, at + kRowsAhead * step);
    }
    visit(rows.first, at, widened(x.type, own), widened(x.type, gradient));
  }
}

// Tells when a thread's ascending rows have come to another sample.
class Samples {
 public:
  __device__ Samples(const Tensor& map, int channel)
      : pixels_(static_cast<int>(pixels_of(map))), width_(map.shape.c), channel_(channel) {}

  __device__ __forceinline__ bool enters(int row) {
    if (row < end_) {
      return false;
    }
    sample_ = row / pixels_;
    end_ = (sample_ + 1) * pixels_;
    return true;
  }
  __device__ __forceinline__ Group read(const Tensor& by_sample) const {
    return widened(by_sample.type, fetch(by_sample, std::int64_t{sample_} * width_ + channel_));
  }

 private:
  int pixels_, width_, channel_;
  int sample_ = 0;
  int end_ = 0;
};

Grid map_grid(const Tensor& map) {
  // More rows a thread pay for its set-up, once there are enough to fill a GPU even so.
  return matrix_grid(matrix_of(map), map.elements() >= 1 << 23 ? 8 : 3, 8 * kMostBlocks);
}

// A map_grid.
__global__ void __launch_bounds__(kBlockThreads, 2) activate(Activate op) {
  const int channel = thread_channel();
  if (channel >= op.y.shape.c) {
    return;
  }
  const Activator f(op.input, channel);
  Samples samples(op.y, channel);
  Group gate = splat(1);
  for_each_pixel(rows_forwards(op.y.shape.rows()), channel, op.input.x, {},
                 [&](int row, std::int64_t at, const Group& x, const Group& /*dy*/) {
                   if (op.gate && samples.enters(row)) {
                     gate = samples.read(op.gate);
                   }
                   const Group y = f(x).values;
                   store_real([&](int i) { return y[i] * gate[i]; }, op.y, at, channel);
                 });
}

// A map_grid. dx = (dy * gate + spread) * f'(z) + slope * x + offset, the norm's scale being part
// of the first two.
__global__ void __launch_bounds__(kBlockThreads, 2) differentiate(ActivateGrad op) {
  const int channel = thread_channel();
  if (channel >= op.dy.shape.c) {
    return;
  }
  const Activator f(op.input, channel);
  const bool normed = static_cast<bool>(op.norm.mean);
  const Correction correction =
      normed ? Correction(op.norm, f.scale(), channel, op.inverse_count()) : Correction{};
  const auto scale = [&](int i) { return normed ? f.scale()[i] : 1.0F; };
  const float share = 1 / static_cast<float>(pixels_of(op.dy));
  Samples samples(op.dy, channel);
  Group gate = make_group(scale);
  Group spread = {};
  for_each_pixel(
      rows_forwards(op.dy.shape.rows()), channel, op.input.x, op.dy,
      [&](int row, std::int64_t at, const Group& x, const Group& dy) {
        if (op.gate && samples.enters(row)) {
          const Group own_gate = samples.read(op.gate);
          const Group dmean = samples.read(op.dmean);
          gate = make_group([&](int i) { return own_gate[i] * scale(i); });
          spread = make_group([&](int i) { return dmean[i] * share * scale(i); });
        }
        const Tensor& earlier = op.terms.x;
        const Packed<float> term_bits =
            fetch(earlier, std::int64_t{row} * earlier.shape.c + op.terms.from + channel);
        const Group slopes = f(x).slopes;
        const Group terms = widened(earlier.type, term_bits);
        const auto dx = [&](int i) {
          return fmaf(fmaf(dy[i], gate[i], spread[i]), slopes[i], normed ? correction(x, i) : 0) +
                 terms[i];
        };
        store_real(dx, op.norm.dx, at, channel);
      });
}

struct SlopeSum {
  static constexpr int kTerms = 2;

  __device__ static void finish(const ActivateGradReduce& op, int c, const double* totals) {
    const bool real = c < op.dy.channels();
    write_norm_gradients(op.norm, c, real ? totals[0] : 0, real ? totals[1] : 0);
  }
};

// A sum_grid. `partials` is [block row][term][channel].
__global__ void __launch_bounds__(kBlockThreads, 2)
    sum_slopes(ActivateGradReduce op, float* partials) {
  const int channels = op.dy.shape.c;
  const int channel = thread_channel();
  Group sums[SlopeSum::kTerms] = {};
  if (channel < channels) {
    const Activator f(op.input, channel);
    const Group mean = load<float>(op.norm.mean, channel);
    for_each_pixel(rows_backwards(op.dy.shape.rows()), channel, op.input.x, op.dy,
                   [&](int /*row*/, std::int64_t /*at*/, const Group& x, const Group& dy) {
                     const Group slopes = f(x).slopes;
#pragma unroll
                     for (int i = 0; i < kChannelGroup; ++i) {
                       const float dz = dy[i] * slopes[i];
                       sums[0][i] += dz;
                       sums[1][i] = fmaf(dz, x[i] - mean[i], sums[1][i]);
                     }
                   });
  }
  sum_down_block<SlopeSum::kTerms>(
      sums, static_cast<int>(blockIdx.x * blockDim.x) * kChannelGroup, channels,
      partials + std::int64_t{blockIdx.y} * SlopeSum::kTerms * channels);
}

// Sums over each sample: of f(z) alone, or all that ExciteGradReduce has.
template <int Terms>
struct SampleSums {
  Activated input;
  Tensor dy;
  Vector mean;
  Tensor results[Terms];  // some may be absent
  double factor;
};

// x of the blocks runs over samples and the chunks of each, and y over channels. A block's threads
// are as in a matrix_grid.
Grid sample_grid(const Tensor& map) {
  const int most_blocks = std::max(kMostBlocks / 4 / map.shape.n, 1);
  const Grid one = matrix_grid({map.type, pixels_of(map), map.shape.c}, 8, most_blocks);
  return {dim3(one.blocks.y * map.shape.n, one.blocks.x), one.threads};
}

// A sample_grid. `partials` is [sample][chunk][term][channel].
template <int Terms>
__global__ void __launch_bounds__(kBlockThreads, 2)
    sum_samples(SampleSums<Terms> op, int chunks, float* partials) {
  const int channels = op.input.x.shape.c;
  const int first_channel = static_cast<int>(blockIdx.y * blockDim.x) * kChannelGroup;
  const int channel = first_channel + static_cast<int>(threadIdx.x) * kChannelGroup;
  const auto pixels = static_cast<int>(pixels_of(op.input.x));
  Rows rows = rows_of_part(pixels, static_cast<int>(blockIdx.x) % chunks, chunks);
  rows.first += static_cast<int>(blockIdx.x) / chunks * pixels;
  Group sums[Terms] = {};
  if (channel < channels) {
    const Activator f(op.input, channel);
    const Group mean = load_or(0, op.mean, channel);
    for_each_pixel(rows, channel, op.input.x, Terms > 1 ? op.dy : Tensor{},
                   [&](int /*row*/, std::int64_t /*at*/, const Group& x, const Group& dy) {
                     const Tangents own = f(x);
#pragma unroll
                     for (int i = 0; i < kChannelGroup; ++i) {
                       sums[0][i] = fmaf(Terms > 1 ? dy[i] : 1, own.values[i], sums[0][i]);
                       if constexpr (Terms > 1) {
                         const float centred = own.slopes[i] * (x[i] - mean[i]);
                         sums[1][i] = fmaf(dy[i], own.slopes[i], sums[1][i]);
                         sums[2][i] = fmaf(dy[i], centred, sums[2][i]);
                         sums[3][i] += own.slopes[i];
                         sums[4][i] += centred;
                       }
                     }
                   });
  }
  sum_down_block<Terms>(sums, first_channel, channels,
                        partials + std::int64_t{blockIdx.x} * Terms * channels);
}

// A flat_grid over samples and channels.
template <int Terms>
__global__ void __launch_bounds__(kBlockThreads, 2)
    total_samples(SampleSums<Terms> op, int chunks, const float* partials) {
  const Tensor& map = op.input.x;
  const int channels = map.shape.c;
  for (int item = first_item(); item < map.shape.n * channels; item += item_step()) {
    const int c = item % channels;
    const float* first = partials + std::int64_t{item / channels} * chunks * Terms * channels + c;
#pragma unroll
    for (int term = 0; term < Terms; ++term) {
      double sum = 0;
#pragma unroll 1
      for (std::int64_t chunk = 0; chunk < chunks && c < map.channels(); ++chunk) {
        sum += first[(chunk * Terms + term) * channels];
      }
      if (op.results[term]) {
        store_one(op.results[term].type, static_cast<float>(sum * op.factor), op.results[term].data,
                  item);
      }
    }
  }
}

std::size_t sample_sum_bytes(const Tensor& map, int terms) {
  return sizeof(float) * sample_grid(map).blocks.x * terms * map.shape.c;
}

template <int Terms>
void sum_by_sample(const SampleSums<Terms>& op, void* scratch, cudaStream_t stream) {
  const Shape& map = op.input.x.shape;
  const Grid grid = sample_grid(op.input.x);
  const int chunks = static_cast<int>(grid.blocks.x) / map.n;
  auto* partials = static_cast<float*>(scratch);
  launch(sum_samples<Terms>, grid, stream, op, chunks, partials);
  launch(total_samples<Terms>, flat_grid(std::int64_t{map.n} * map.c), stream, op, chunks,
         partials);
}

}  // namespace

void run(const Activate& op, cudaStream_t stream) { launch(activate, map_grid(op.y), stream, op); }

void run(const ActivateGrad& op, cudaStream_t stream) {
  launch(differentiate, map_grid(op.dy), stream, op);
}

std::size_t scratch_bytes(const ActivateGradReduce& op) {
  return partial_sum_bytes(op.size(), SlopeSum::kTerms);
}

void run(const ActivateGradReduce& op, void* scratch, cudaStream_t stream) {
  auto* partials = static_cast<float*>(scratch);
  const Grid grid = sum_grid(op.size());
  launch(sum_slopes, grid, stream, op, partials);
  total_channels<SlopeSum>(op, partials, static_cast<int>(grid.blocks.y), stream);
}

std::size_t scratch_bytes(const Squeeze& op) { return sample_sum_bytes(op.input.x, 1); }

void run(const Squeeze& op, void* scratch, cudaStream_t stream) {
  const double share = 1 / static_cast<double>(pixels_of(op.input.x));
  sum_by_sample<1>({op.input, {}, {}, {op.mean}, share}, scratch, stream);
}

std::size_t scratch_bytes(const ExciteGradReduce& op) { return sample_sum_bytes(op.dy, 5); }

void run(const ExciteGradReduce& op, void* scratch, cudaStream_t stream) {
  sum_by_sample<5>(
      {op.input,
       op.dy,
       op.mean,
       {op.dgate, op.weighted.plain, op.weighted.centred, op.bare.plain, op.bare.centred},
       1},
      scratch, stream);
}

}  // namespace convoy::kernels::cuda
