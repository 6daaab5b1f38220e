// Batch norm and bias, the halves that sum by channel.
#include "kernels/common/norm_math.h"
#include "kernels/cuda/channel_sums.cuh"
#include "kernels/cuda/kernels.h"

namespace convoy::kernels::cuda {
namespace {

__device__ __forceinline__ void add_to(Group& sum, const Group& term) {
  sum = make_group([&](int i) { return sum[i] + term[i]; });
}

// The pivot is the first row.
template <class T>
struct Statistics {
  static constexpr int kTerms = 2;
  static constexpr int kRowsTogether = 4;
  Group pivot;

  __device__ Statistics(const BnStatsArgs& args, int channel) : pivot(load<T>(args.x, channel)) {}

  __device__ __forceinline__ void add(const BnStatsArgs& args, std::int64_t at, Group* sums) const {
    const Group raw = load<T>(args.x, at);
    const Group x = make_group([&](int i) { return raw[i] - pivot[i]; });
    add_to(sums[0], x);
    sums[1] = make_group([&](int i) { return fmaf(x[i], x[i], sums[1][i]); });
  }

  __device__ static void finish(const BnStatsArgs& args, int c, const double* totals) {
    write_sums(args, c, static_cast<float>(static_cast<const T*>(args.x)[c]), totals[0], totals[1]);
  }
};

template <class T, int Norms>
struct NormGradients {
  static constexpr int kTerms = 1 + Norms;
  static constexpr int kRowsTogether = 2;
  Group means[Norms];

  __device__ NormGradients(const BnGradReduceArgs& args, int channel) {
#pragma unroll
    for (int n = 0; n < Norms; ++n) {
      means[n] = load<float>(args.norms[n].mean, channel);
    }
  }

  __device__ __forceinline__ void add(const BnGradReduceArgs& args, std::int64_t at,
                                      Group* sums) const {
    const Group gradient = load_masked<T>(args.dy, args.mask, at);
    add_to(sums[0], gradient);
#pragma unroll
    for (int n = 0; n < Norms; ++n) {
      const Group x = load<T>(args.norms[n].x, at);
      sums[1 + n] =
          make_group([&](int i) { return fmaf(gradient[i], x[i] - means[n][i], sums[1 + n][i]); });
    }
  }

  __device__ static void finish(const BnGradReduceArgs& args, int c, const double* totals) {
#pragma unroll
    for (int n = 0; n < Norms; ++n) {
      write_norm_gradients(args.norms[n], c, totals[0], totals[1 + n]);
    }
  }
};

template <class T>
struct BiasGradient {
  static constexpr int kTerms = 1;
  static constexpr int kRowsTogether = 2;

  __device__ BiasGradient(const BiasGradArgs& /*args*/, int /*channel*/) {}

  __device__ __forceinline__ void add(const BiasGradArgs& args, std::int64_t at,
                                      Group* sums) const {
    const Group gradient = load_masked<T>(args.dy, args.mask, at);
    add_to(sums[0], gradient);
    if (args.dx != nullptr) {
      store<T>(gradient, args.dx, at);
    }
  }

  __device__ static void finish(const BiasGradArgs& args, int c, const double* totals) {
    args.dbias[c] = static_cast<float>(totals[0]);
  }
};

// A flat_grid.
__global__ void widen(const float* from, double* to, int count) {
  for (int i = first_item(); i < count; i += item_step()) {
    to[i] = from[i];
  }
}

}  // namespace

void widen_sums(const float* from, double* to, int count, cudaStream_t stream) {
  launch(widen, flat_grid(count), stream, from, to, count);
}

std::size_t scratch_bytes(const BnStatsArgs& args) { return partial_sum_bytes(args.size, 2); }

void run(const BnStatsArgs& args, void* scratch, cudaStream_t stream) {
  with_element_type(args.size.type,
                    [&]<class T>(T) { sum_channels<Statistics<T>>(args, scratch, stream); });
}

std::size_t scratch_bytes(const BnGradReduceArgs& args) { return partial_sum_bytes(args.size, 3); }

void run(const BnGradReduceArgs& args, void* scratch, cudaStream_t stream) {
  with_element_type(args.size.type, [&]<class T>(T) {
    if (args.norms[1].x != nullptr) {
      sum_channels<NormGradients<T, 2>>(args, scratch, stream);
    } else {
      sum_channels<NormGradients<T, 1>>(args, scratch, stream);
    }
  });
}

std::size_t scratch_bytes(const BiasGradArgs& args) { return partial_sum_bytes(args.size, 1); }

void run(const BiasGradArgs& args, void* scratch, cudaStream_t stream) {
  with_element_type(args.size.type,
                    [&]<class T>(T) { sum_channels<BiasGradient<T>>(args, scratch, stream); });
}

}  // namespace convoy::kernels::cuda
