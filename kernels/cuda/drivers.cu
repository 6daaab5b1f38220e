// The GPU's map and reduce drivers. A thread takes one channel group of a pixel at a time.
#include <bit>

#include "kernels/cuda/any_type.cuh"
#include "kernels/cuda/channel_sums.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/warp.cuh"
#include "kernels/ops/walk.h"

namespace convoy::kernels::cuda {
namespace {

// An input's group, as the bits that lie in memory. Of one that spreads, only the first element.
__device__ __forceinline__ void fetch(const Strided& input, const Place& place, int channel,
                                      Packed<float>& bits) {
  const std::int64_t at = input.offset(place);
  const bool wide = input.type == DType::f32;
  if (!input.spreads) {
    const auto* words = reinterpret_cast<const uint4*>(static_cast<const char*>(input.data) +
                                                       (at + channel) * (wide ? 4 : 2));
    bits.words[0] = __ldg(words);
    if (wide) {
      bits.words[1] = __ldg(words + 1);
    }
  } else if (input.data != nullptr) {
    bits.words[0].x = wide ? __ldg(static_cast<const unsigned*>(input.data) + at)
                           : __ldg(static_cast<const unsigned short*>(input.data) + at);
  } else {
    bits.words[0].x = bits_as<unsigned>(input.fallback);
  }
}

// Turns what was fetched into eight floats, in the same registers.
__device__ __forceinline__ void widen(const Strided& input, Packed<float>& bits) {
  bits = bits_as<Packed<float>>(widened(input.type, bits));
  if (input.spreads) {
    bits = bits_as<Packed<float>>(splat(unpack(bits)[0]));
  }
}

template <int Count>
struct Groups {
  Group of[Count];
};

// A thread's inputs at one channel group. It keeps those that stay the same along a line.
template <class Arithmetic, class Indices = typename Form<Arithmetic>::Inputs>
class Inputs;

template <class Arithmetic, std::size_t... Input>
class Inputs<Arithmetic, std::index_sequence<Input...>> {
 public:
  // All are fetched before any is used, so that their loads are in flight together.
  __device__ __forceinline__ void read(const Walk& walk, const Place& place, int channel,
                                       bool new_line) {
    const auto changes = [&](const Strided& input) { return new_line || input.strides[2] != 0; };
    ((changes(walk.inputs[Input]) ? fetch(walk.inputs[Input], place, channel, held_[Input])
                                  : void()),
     ...);
    ((changes(walk.inputs[Input]) ? widen(walk.inputs[Input], held_[Input]) : void()), ...);
  }

  // An operation names its whole maps first.
  __device__ __forceinline__ static void ask_for(const Walk& walk, const Place& place,
                                                 int channel) {
    const auto ask = [&](const Strided& input) {
      if (input.strides[2] != 0 && !input.spreads) {
        prefetch(static_cast<const char*>(input.data) +
                 (input.offset(place) + channel) * (input.type == DType::f32 ? 4 : 2));
      }
    };
    ((Input < 2 ? ask(walk.inputs[Input]) : void()), ...);
  }

  __device__ __forceinline__ Groups<Form<Arithmetic>::kOutputs> results(
      const Arithmetic& arithmetic, const Walk& walk, int channel) const {
    Groups<Form<Arithmetic>::kOutputs> results;
#pragma unroll
    for (int i = 0; i < kChannelGroup; ++i) {
      const auto own = Form<Arithmetic>::at(arithmetic, unpack(held_[Input])[i]...);
#pragma unroll
      for (int output = 0; output < Form<Arithmetic>::kOutputs; ++output) {
        results.of[output][i] = channel + i < walk.channels ? own[output] : 0.0F;
      }
    }
    return results;
  }

 private:
  Packed<float> held_[sizeof...(Input)] = {};
};

// Calls visit(place, results) for each of a thread's rows.
template <class Arithmetic, class Visit>
__device__ __forceinline__ void compute_rows(const Arithmetic& arithmetic, const Walk& walk,
                                             Rows rows, int channel, Visit visit) {
  constexpr int kRowsAhead = 2;
  Inputs<Arithmetic> inputs;
  while (rows.count > 0) {
    Place place = walk.place(rows.first);
    inputs.read(walk, place, channel, true);
#pragma unroll 1
    for (;;) {
      const Place ahead{{place.at[0], place.at[1], place.at[2] + kRowsAhead * rows.step}};
      if (rows.count > kRowsAhead && ahead.at[2] < walk.extents[2]) {
        inputs.ask_for(walk, ahead, channel);
      }
      visit(place, inputs.results(arithmetic, walk, channel));
      rows.first += rows.step;
      place.at[2] += rows.step;
      if (--rows.count == 0 || place.at[2] >= walk.extents[2]) {
        break;
      }
      inputs.read(walk, place, channel, false);
    }
  }
}

template <class Arithmetic>
__device__ __forceinline__ void add_terms(const Arithmetic& arithmetic, const Walk& walk,
                                          const Rows& rows, int channel, Group* sums) {
  compute_rows(arithmetic, walk, rows, channel, [&](const Place& /*place*/, const auto& terms) {
#pragma unroll
    for (int term = 0; term < Form<Arithmetic>::kOutputs; ++term) {
      sums[term] = make_group([&](int i) { return sums[term][i] + terms.of[term][i]; });
    }
  });
}

// A matrix_grid.
template <class Arithmetic>
__global__ void __launch_bounds__(kBlockThreads, 2) map_groups(Arithmetic arithmetic, Walk walk) {
  const int channel = thread_channel();
  const Strided& output = walk.outputs[0];
  if (channel < walk.width) {
    compute_rows(arithmetic, walk, rows_forwards(walk.rows), channel,
                 [&](const Place& place, const auto& results) {
                   store_as(output.type, results.of[0], output.data,
                            output.offset(place) + channel);
                 });
  }
}

// Blocks that give each of `items` its own `lanes` adjacent threads.
Grid grid_of_teams(std::int64_t items, int lanes) {
  return {dim3(static_cast<unsigned>(ceil_div<std::int64_t>(items * lanes, kBlockThreads))),
          dim3(kBlockThreads)};
}

__device__ __forceinline__ std::int64_t team_of(int lanes) {
  return std::int64_t{blockIdx.x} * (kBlockThreads / lanes) + static_cast<int>(threadIdx.x) / lanes;
}

// A grid_of_teams over rows. Teams past the end repeat the last row, since they share its warp.
template <class Arithmetic>
__global__ void __launch_bounds__(kBlockThreads, 2)
    sum_rows(Arithmetic arithmetic, Walk walk, int lanes) {
  constexpr int kTerms = Form<Arithmetic>::kOutputs;
  const std::int64_t team = team_of(lanes);
  const auto row = static_cast<int>(team < walk.rows ? team : walk.rows - 1);
  const int lane = static_cast<int>(threadIdx.x) % lanes;
  Group sums[kTerms] = {};
  for (int channel = lane * kChannelGroup; channel < walk.width; channel += lanes * kChannelGroup) {
    add_terms(arithmetic, walk, {row, 1, 1}, channel, sums);
  }
#pragma unroll
  for (int term = 0; term < kTerms; ++term) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kChannelGroup; ++i) {
      sum += sums[term][i];
    }
    sum = warp_sum(sum, lanes);
    if (lane == 0 && team < walk.rows) {
      const Strided& output = walk.outputs[term];
      const std::int64_t at = output.offset(walk.place(row));
      const float result = Form<Arithmetic>::result(arithmetic, sum, walk.count());
      if (output.width == 1) {  // a statistic, and so fp32
        static_cast<float*>(output.data)[at] = result;
      } else {
        store_as(output.type, Group{{result}}, output.data, at);
      }
    }
  }
}

// x of the blocks runs over segments and the chunks of each, and y over channels. A block's threads
// are as in a matrix_grid.
Grid column_grid(const Walk& walk) {
  const int most_blocks = std::max(kMostBlocks / 2 / walk.segments(), 1);
  const Grid one = matrix_grid({DType::f32, walk.segment_rows, walk.width}, 8, most_blocks);
  return {dim3(one.blocks.y * walk.segments(), one.blocks.x), one.threads};
}

// A column_grid. `partials` is [segment][chunk][term][channel].
template <class Arithmetic>
__global__ void __launch_bounds__(kBlockThreads, 2)
    sum_columns(Arithmetic arithmetic, Walk walk, int chunks, float* partials) {
  constexpr int kTerms = Form<Arithmetic>::kOutputs;
  const int first_channel = static_cast<int>(blockIdx.y * blockDim.x) * kChannelGroup;
  const int channel = first_channel + static_cast<int>(threadIdx.x) * kChannelGroup;
  Rows rows = rows_of_part(walk.segment_rows, static_cast<int>(blockIdx.x) % chunks, chunks);
  rows.first += static_cast<int>(blockIdx.x) / chunks * walk.segment_rows;
  Group sums[kTerms] = {};
  if (channel < walk.width) {
    add_terms(arithmetic, walk, rows, channel, sums);
  }
  sum_down_block<kTerms>(sums, first_channel, walk.width,
                         partials + std::int64_t{blockIdx.x} * kTerms * walk.width);
}

__device__ __forceinline__ void fill_channels(const Strided& output, std::int64_t first, int count,
                                              float value) {
#pragma unroll 1
  for (int i = 0; i < count; ++i) {
    store_one(output.type, value, output.data, first + i);
  }
}

// A grid_of_teams over segments and their spans of channels. A team is one thread or a whole warp.
template <class Arithmetic>
__global__ void __launch_bounds__(kBlockThreads, 2)
    total_columns(Arithmetic arithmetic, Walk walk, int chunks, const float* partials, int lanes) {
  constexpr int kTerms = Form<Arithmetic>::kOutputs;
  const std::int64_t team = team_of(lanes);
  const auto segment = static_cast<int>(team / walk.spans());
  if (segment >= walk.segments()) {
    return;
  }
  const int channel = static_cast<int>(team % walk.spans()) * walk.span;
  const int lane = static_cast<int>(threadIdx.x) % lanes;
#pragma unroll
  for (int term = 0; term < kTerms; ++term) {
    double sum = 0;
    for (int i = lane; i < chunks * walk.span; i += lanes) {
      const std::int64_t chunk = std::int64_t{segment} * chunks + i / walk.span;
      sum += partials[(chunk * kTerms + term) * walk.width + channel + i % walk.span];
    }
    sum = warp_sum(sum, lanes);
    if (lane == 0) {
      const Strided& output = walk.outputs[term];
      const std::int64_t at = output.offset(walk.place(segment * walk.segment_rows));
      fill_channels(output, at + channel, output.spreads ? 1 : walk.span,
                    Form<Arithmetic>::result(arithmetic, static_cast<float>(sum), walk.count()));
      fill_channels(output, at + output.channels, channel == 0 ? output.width - output.channels : 0,
                    0);
    }
  }
}

template <class Arithmetic>
void drive(const Arithmetic& arithmetic, const Walk& walk, void* /*scratch*/, cudaStream_t stream) {
  // More rows a thread pay for its set-up, once there are enough to fill a GPU even so.
  const bool large = std::int64_t{walk.rows} * walk.width >= 1 << 23;
  launch(map_groups<Arithmetic>, matrix_grid({DType::f32, walk.rows, walk.width}, large ? 8 : 3),
         stream, arithmetic, walk);
}

template <Sums Arithmetic>
void drive(const Arithmetic& arithmetic, const Walk& walk, void* scratch, cudaStream_t stream) {
  const Grid grid = column_grid(walk);
  if (walk.sums_rows()) {
    // As many lanes as divide the groups evenly, unless that leaves too few for whole sectors.
    const unsigned groups = walk.width / kChannelGroup;
    const auto lanes = static_cast<int>(std::min<unsigned>(
        groups % 4 == 0 ? groups & -groups : std::bit_ceil(groups), kWarpThreads));
    launch(sum_rows<Arithmetic>, grid_of_teams(walk.rows, lanes), stream, arithmetic, walk, lanes);
    return;
  }
  auto* partials = static_cast<float*>(scratch);
  const int chunks = static_cast<int>(grid.blocks.x) / walk.segments();
  const int lanes = chunks * walk.span >= kWarpThreads ? kWarpThreads : 1;
  launch(sum_columns<Arithmetic>, grid, stream, arithmetic, walk, chunks, partials);
  launch(total_columns<Arithmetic>,
         grid_of_teams(std::int64_t{walk.segments()} * walk.spans(), lanes), stream, arithmetic,
         walk, chunks, partials, lanes);
}

}  // namespace

std::size_t scratch_bytes(const DrivenOp& op) {
  const Walk walk = walk_of(op);
  return walk.sums_rows() ? 0
                          : sizeof(float) * column_grid(walk).blocks.x * walk.terms * walk.width;
}

void run(const DrivenOp& op, void* scratch, cudaStream_t stream) {
  const Walk walk = walk_of(op);
  std::visit([&](const auto& kind) { drive(kind, walk, scratch, stream); }, op);
}

}  // namespace convoy::kernels::cuda
