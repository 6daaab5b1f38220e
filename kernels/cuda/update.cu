// The optimizer step over flat buffers, and the checks and conversions around it. Unless a kernel
// says otherwise, its launch is a flat_grid over channel groups.
#include "kernels/cuda/group.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/warp.cuh"
#include "kernels/ops/update.h"

namespace convoy::kernels::cuda {
namespace {

Grid group_grid(std::int64_t count) { return flat_grid(count / kChannelGroup); }

// Calls visit(first element) for this thread's groups.
template <class Visit>
__device__ __forceinline__ void for_each_group(std::int64_t count, Visit visit) {
  const std::int64_t step = std::int64_t{item_step()} * kChannelGroup;
  for (std::int64_t at = std::int64_t{first_item()} * kChannelGroup; at < count; at += step) {
    visit(at);
  }
}

template <class From, class To>
__global__ void __launch_bounds__(kBlockThreads) convert(Convert op) {
  for_each_group(op.from.elements(),
                 [&](std::int64_t at) { store<To>(load<From>(op.from, at), op.to, at); });
}

// Many threads may raise the flag at once, which is harmless: all write the same value.
__global__ void __launch_bounds__(kBlockThreads) find_overflow(FindOverflow op) {
  bool finite = true;
  for_each_group(op.gradients.elements(), [&](std::int64_t at) {
    const Group gradient = load<float>(op.gradients, at);
#pragma unroll
    for (int i = 0; i < kChannelGroup; ++i) {
      finite = finite && is_finite(gradient[i]);
    }
  });
  if (!finite) {
    op.step->overflow = 1;
  }
}

// One thread.
__global__ void decide(DecideStep op) { decide_step(op); }

// One thread.
__global__ void read_clock(StepClock* clock, Spent spent) { advance(*clock, spent, nanoseconds()); }

// Advances the moments, and returns the direction in which to descend.
__device__ __forceinline__ Group direction(const Update& op, const UpdateCoefficients& k,
                                           const Group& gradient, std::int64_t at) {
  if (!op.first) {
    return gradient;
  }
  Group first = load_for_update(op.first, at);
  first =
      make_group([&](int i) { return fmaf(first[i], k.first_keep, gradient[i] * k.first_gain); });
  store<float>(first, op.first, at);
  if (!op.second) {
    const auto ahead = [&](int i) { return fmaf(first[i], k.first_keep, gradient[i]); };
    return op.optimizer.nesterov ? make_group(ahead) : first;
  }
  Group second = load_for_update(op.second, at);
  second = make_group([&](int i) {
    return fmaf(second[i], k.second_keep, gradient[i] * k.second_gain * gradient[i]);
  });
  store<float>(second, op.second, at);
  return make_group(
      [&](int i) { return first[i] / fmaf(sqrtf(second[i]), k.second_correction, k.eps); });
}

template <class Copy>
__global__ void __launch_bounds__(kBlockThreads) update(Update op) {
  if (op.step->skipped != 0) {
    return;
  }
  const UpdateCoefficients k = update_coefficients(op);
  for_each_group(op.weights.elements(), [&](std::int64_t at) {
    const Group weight = load_for_update(op.weights, at);
    const Group scaled = load<float>(op.gradients, at);
    const Group gradient =
        make_group([&](int i) { return fmaf(weight[i], k.coupled_decay, scaled[i] * k.unscale); });
    const Group descent = direction(op, k, gradient, at);
    const Group updated =
        make_group([&](int i) { return fmaf(-k.rate, descent[i], weight[i] * k.keep); });
    store<float>(updated, op.weights, at);
    if (op.copy) {
      store<Copy>(updated, op.copy, at);
    }
  });
}

__global__ void __launch_bounds__(kBlockThreads) commit(CommitStats op) {
  if (op.step->skipped == 0) {
    for_each_group(op.running.elements(), [&](std::int64_t at) {
      store<float>(load<float>(op.pending, at), op.running, at);
    });
  }
}

__global__ void __launch_bounds__(kBlockThreads, 4) blend(Blend op) {
  const BlendCoefficients k = blend_coefficients(op);
  if (k.skipped) {
    return;
  }
  for_each_group(op.to.elements(), [&](std::int64_t at) {
    const Group from = load<float>(op.from, at);
    const Group old = k.keep == 0 ? Group{} : load_for_update(op.to, at);
    store<float>(make_group([&](int i) { return fmaf(old[i], k.keep, from[i] * k.gain); }), op.to,
                 at);
  });
}

// Few enough warps that one more sums their results quickly.
Grid squares_grid(std::int64_t count) {
  Grid grid = group_grid(count);
  grid.blocks.x = std::min(grid.blocks.x, 256U);
  return grid;
}

int warps_in(const Grid& grid) {
  return static_cast<int>(grid.blocks.x * grid.threads.x) / kWarpThreads;
}

// A squares_grid. Each warp writes one of `partials`.
__global__ void __launch_bounds__(kBlockThreads) sum_squares(SumSquares op, double* partials) {
  double sum = 0;
  for_each_group(op.values.elements(), [&](std::int64_t at) {
    const Group values = load<float>(op.values, at);
    float squares = 0;
#pragma unroll
    for (int i = 0; i < kChannelGroup; ++i) {
      squares = fmaf(values[i], values[i], squares);
    }
    sum += squares;
  });
  sum = warp_sum(sum);
  if (threadIdx.x % kWarpThreads == 0) {
    partials[first_item() / kWarpThreads] = sum;
  }
}

// One warp.
__global__ void total_squares(const double* partials, int count, double* sum) {
  const double total = sum_in_warp(partials, count);
  if (threadIdx.x == 0) {
    *sum = total;
  }
}

}  // namespace

void run(const Convert& op, cudaStream_t stream) {
  const bool widening = op.to.type == DType::f32;
  with_element_type(widening ? op.from.type : op.to.type, [&]<class T>(T) {
    launch(widening ? &convert<T, float> : &convert<float, T>, group_grid(op.from.elements()),
           stream, op);
  });
}

void run(const Blend& op, cudaStream_t stream) {
  launch(blend, group_grid(op.to.elements()), stream, op);
}

std::size_t scratch_bytes(const SumSquares& op) {
  return sizeof(double) * warps_in(squares_grid(op.values.elements()));
}

void run(const SumSquares& op, void* scratch, cudaStream_t stream) {
  const Grid grid = squares_grid(op.values.elements());
  auto* partials = static_cast<double*>(scratch);
  launch(sum_squares, grid, stream, op, partials);
  launch(total_squares, one_warp(), stream, partials, warps_in(grid), op.sum.get());
}

void run(const FindOverflow& op, cudaStream_t stream) {
  launch(find_overflow, group_grid(op.gradients.elements()), stream, op);
}

void stamp(StepClock* clock, Spent spent, cudaStream_t stream) {
  launch(read_clock, {dim3(1), dim3(1)}, stream, clock, spent);
}

void run(const DecideStep& op, cudaStream_t stream) {
  launch(decide, {dim3(1), dim3(1)}, stream, op);
}

void run(const Update& op, cudaStream_t stream) {
  with_element_type(op.copy.type, [&]<class T>(T) {
    launch(update<T>, group_grid(op.weights.elements()), stream, op);
  });
}

void run(const CommitStats& op, cudaStream_t stream) {
  launch(commit, group_grid(op.running.elements()), stream, op);
}

}  // namespace convoy::kernels::cuda
