// The operations that go a filter at a time: those of folds, and weight standardization.
#include "kernels/cuda/any_type.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/warp.cuh"

namespace convoy::kernels::cuda {
namespace {

struct Warp {
  static constexpr int kStep = kWarpThreads;
  int first;

  __device__ static double total(double value) { return warp_sum(value); }
  __device__ static float read(const Tensor& tensor, std::int64_t at) {
    return load_one(tensor.type, tensor.data, at);
  }
  __device__ static void write(const Tensor& tensor, std::int64_t at, float value) {
    store_one(tensor.type, value, tensor.data, at);
  }
};

// A thread for each channel.
__global__ void find_fold_pivots(FindPivot op) {
  if (const int c = first_item(); c < op.pivot.shape.c) {
    find_pivot<Warp>(op, c);
  }
}

// A block for each group of filters: y runs over those, and x along one.
template <class Kind>
__global__ void __launch_bounds__(kWarpThreads* kChannelGroup, 2) fold_filters(Kind op) {
  run_filter(op, static_cast<int>(blockIdx.x * blockDim.y + threadIdx.y),
             Warp{static_cast<int>(threadIdx.x)});
}

}  // namespace

void run(const FindPivot& op, cudaStream_t stream) {
  launch(find_fold_pivots, {dim3(ceil_div(op.pivot.shape.c, kWarpThreads)), dim3(kWarpThreads)},
         stream, op);
}

template <ByFilter Kind>
void run(const Kind& op, cudaStream_t stream) {
  launch(fold_filters<Kind>,
         {dim3(op.w.shape.n / kChannelGroup), dim3(kWarpThreads, kChannelGroup)}, stream, op);
}

template void run(const FoldedStats& op, cudaStream_t stream);
template void run(const FoldNorm& op, cudaStream_t stream);
template void run(const FoldedGradReduce& op, cudaStream_t stream);
template void run(const FoldedGradApply& op, cudaStream_t stream);
template void run(const FoldScale& op, cudaStream_t stream);
template void run(const FoldScaleGrad& op, cudaStream_t stream);
template void run(const Standardize& op, cudaStream_t stream);
template void run(const StandardizeGrad& op, cudaStream_t stream);

}  // namespace convoy::kernels::cuda
