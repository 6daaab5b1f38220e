// Batch norm and bias, the elementwise halves of forward and backward.
#include "kernels/common/norm_math.h"
#include "kernels/cuda/group.cuh"
#include "kernels/cuda/kernels.h"

namespace convoy::kernels::cuda {
namespace {

// Enough rows a thread to pay for loading its coefficients.
constexpr int kRowsEach = 4;

// A flat_grid over channels.
__global__ void finalize(BnFinalizeArgs args) {
  for (int c = first_item(); c < args.norm.channels; c += item_step()) {
    finalize_channel(args, c);
  }
}

// A flat_grid over channels.
__global__ void fold(BnFoldArgs args) {
  for (int c = first_item(); c < args.channels; c += item_step()) {
    fold_channel(args, c);
  }
}

// A matrix_grid.
template <class T, bool Residual>
__global__ void __launch_bounds__(kBlockThreads, 2) apply(BnApplyArgs args) {
  const int channel = thread_channel();
  if (channel >= args.size.channels) {
    return;
  }
  const AffineReader<T> main(args.main, channel);
  const AffineReader<T> residual(args.residual, channel);
  for_each_row<Residual ? 2 : 4>(args.size, channel, [&](std::int64_t at) {
    const Group sum = main(at);
    const Group bypass = Residual ? residual(at) : Group{};
    unsigned bits = 0;
    const Group y = make_group([&](int i) {
      const float value = Residual ? sum[i] + bypass[i] : sum[i];
      const bool cut = args.relu && value <= 0;  // NaN passes
      bits |= (cut ? 0U : 1U) << i;
      return cut ? 0.0F : value;
    });
    store<T>(y, args.y, at);
    if (args.mask != nullptr) {
      args.mask[at >> 3] = static_cast<std::uint8_t>(bits);
    }
  });
}

// A matrix_grid.
template <class T>
__global__ void __launch_bounds__(kBlockThreads) scale_masked(ScaleArgs args) {
  if (const int channel = thread_channel(); channel < args.size.channels) {
    for_each_row<2>(args.size, channel, [&](std::int64_t at) {
      const Group x = load_masked<T>(args.x, args.mask, at);
      store<T>(make_group([&](int i) { return x[i] * args.factor; }), args.y, at);
    });
  }
}

// One norm's dx = scale * g + slope * x + offset, for one channel group.
template <class T>
class NormGradient {
 public:
  NormGradient() = default;
  __device__ NormGradient(const NormGradArgs& norm, int channel, float inverse_count)
      : scale_(load<float>(norm.scale, channel)) {
    const Group mean = load<float>(norm.mean, channel);
    const Group inv_std = load<float>(norm.inv_std, channel);
    const Group dgamma = load<float>(norm.dgamma, channel);
    const Group dbeta = load<float>(norm.dbeta, channel);
#pragma unroll
    for (int i = 0; i < kChannelGroup; ++i) {
      const NormBackward terms =
          norm_backward(scale_[i], inv_std[i], dgamma[i], dbeta[i], inverse_count);
      slope_[i] = terms.slope;
      offset_[i] = fmaf(-terms.slope, mean[i], terms.offset);
    }
  }

  __device__ __forceinline__ void write(const NormGradArgs& norm, const Group& gradient,
                                        std::int64_t at) const {
    const Group x = load<T>(norm.x, at);
    const auto dx = [&](int i) {
      return fmaf(gradient[i], scale_[i], fmaf(x[i], slope_[i], offset_[i]));
    };
    store<T>(make_group(dx), norm.dx, at);
  }

 private:
  Group scale_;
  Group slope_;
  Group offset_;
};

// A matrix_grid.
template <class T, int Norms>
__global__ void __launch_bounds__(kBlockThreads, 2) apply_gradient(BnGradApplyArgs args) {
  const int channel = thread_channel();
  if (channel >= args.size.channels) {
    return;
  }
  NormGradient<T> norms[Norms];
#pragma unroll
  for (int n = 0; n < Norms; ++n) {
    norms[n] = {args.norms[n], channel, args.inverse_count};
  }
  for_each_row<Norms == 1 ? 2 : 1>(args.size, channel, [&](std::int64_t at) {
    const Group gradient = load_masked<T>(args.dy, args.mask, at);
#pragma unroll
    for (int n = 0; n < Norms; ++n) {
      norms[n].write(args.norms[n], gradient, at);
    }
    if (args.dresidual != nullptr) {
      store<T>(gradient, args.dresidual, at);
    }
  });
}

}  // namespace

void run(const BnFinalizeArgs& args, cudaStream_t stream) {
  launch(finalize, flat_grid(args.norm.channels), stream, args);
}

void run(const BnFoldArgs& args, cudaStream_t stream) {
  launch(fold, flat_grid(args.channels), stream, args);
}

void run(const BnApplyArgs& args, cudaStream_t stream) {
  with_element_type(args.size.type, [&]<class T>(T) {
    const auto kernel = args.residual.x != nullptr ? &apply<T, true> : &apply<T, false>;
    launch(kernel, matrix_grid(args.size, kRowsEach), stream, args);
  });
}

void run(const ScaleArgs& args, cudaStream_t stream) {
  with_element_type(args.size.type, [&]<class T>(T) {
    launch(scale_masked<T>, matrix_grid(args.size), stream, args);
  });
}

void run(const BnGradApplyArgs& args, cudaStream_t stream) {
  with_element_type(args.size.type, [&]<class T>(T) {
    const auto kernel = args.norms[1].x != nullptr ? &apply_gradient<T, 2> : &apply_gradient<T, 1>;
    launch(kernel, matrix_grid(args.size, kRowsEach), stream, args);
  });
}

}  // namespace convoy::kernels::cuda
