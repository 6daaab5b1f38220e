// The losses: a warp for each sample, then one warp that sums the samples.
#include <cmath>

#include "kernels/cuda/group.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/warp.cuh"
#include "kernels/ops/loss.h"

namespace convoy::kernels::cuda {
namespace {

constexpr int kSamplesPerBlock = 4;

// x runs over a warp's lanes, and y over samples.
Grid sample_grid(const Tensor& logits) {
  const auto blocks = static_cast<unsigned>(ceil_div(logits.shape.n, kSamplesPerBlock));
  return {dim3(blocks), dim3(kWarpThreads, kSamplesPerBlock)};
}

__device__ int warp_sample() { return static_cast<int>(blockIdx.x * blockDim.y + threadIdx.y); }

// One sample's logits, shared out among a warp's lanes by channel group.
template <class T>
class Softmax {
 public:
  __device__ Softmax(const Tensor& logits, int classes, int sample)
      : row_(static_cast<const T*>(logits.data) + std::int64_t{sample} * logits.shape.c),
        channels_(logits.shape.c),
        classes_(classes) {
    float peak = -INFINITY;
    for_each_class([&](int /*c*/, float logit) { peak = fmaxf(peak, logit); });
    peak_ = across_warp(peak, [](float a, float b) { return fmaxf(a, b); });
    float total = 0;
    for_each_class([&](int /*c*/, float logit) { total += expf(logit - peak_); });
    log_total_ = logf(warp_sum(total));
  }

  __device__ float log_probability(float logit) const { return logit - peak_ - log_total_; }

  // Calls visit(first channel, logits) for this lane's groups, padding included.
  template <class Visit>
  __device__ void for_each_group(Visit visit) const {
    for (int c = static_cast<int>(threadIdx.x) * kChannelGroup; c < channels_;
         c += kWarpThreads * kChannelGroup) {
      visit(c, load<T>(row_, c));
    }
  }

  template <class Visit>
  __device__ void for_each_class(Visit visit) const {
    for_each_group([&](int first, const Group& logits) {
#pragma unroll
      for (int i = 0; i < kChannelGroup; ++i) {
        if (first + i < classes_) {
          visit(first + i, logits[i]);
        }
      }
    });
  }

 private:
  const T* row_;
  int channels_;
  int classes_;
  float peak_;
  float log_total_;
};

// A sample_grid. `losses` gets each sample's.
template <class T>
__global__ void cross_entropy(CrossEntropy op, float* losses) {
  const int sample = warp_sample();
  if (sample >= op.logits.shape.n) {
    return;
  }
  const Softmax<T> softmax(op.logits, op.classes, sample);
  const Target target(op, sample);
  float total = 0;
  float loss = 0;
  softmax.for_each_class([&](int c, float logit) {
    const float share = target(c);
    total += share;
    loss -= share == 0 ? 0.0F : share * softmax.log_probability(logit);
  });
  total = warp_sum(total);
  loss = warp_sum(loss);
  const auto weight = static_cast<float>(op.step->loss_scale * sample_share(op));
  softmax.for_each_group([&](int first, const Group& logits) {
    const Group gradient = make_group([&](int i) {
      return first + i < op.classes
                 ? (expf(softmax.log_probability(logits[i])) * total - target(first + i)) * weight
                 : 0.0F;
    });
    store<T>(gradient, op.dlogits, std::int64_t{sample} * op.logits.shape.c + first);
  });
  if (threadIdx.x == 0) {
    losses[sample] = loss;
  }
}

// Likewise. A lane takes every 32nd channel group.
template <class T>
__global__ void element_losses(ElementLoss op, float* losses) {
  const int sample = warp_sample();
  if (sample >= op.logits.shape.n) {
    return;
  }
  const auto weight = static_cast<float>(op.step->loss_scale * sample_share(op));
  const std::int64_t row = std::int64_t{sample} * op.logits.shape.c;
  float loss = 0;
  for (int first = static_cast<int>(threadIdx.x) * kChannelGroup; first < op.logits.shape.c;
       first += kWarpThreads * kChannelGroup) {
    const Group logits = load<T>(static_cast<const T*>(op.logits.data) + row, first);
    const Group gradient = make_group([&](int i) {
      const LossAndSlope<float> term = first + i < op.classes
                                           ? term_of(op, sample, first + i, logits[i])
                                           : LossAndSlope<float>{};
      loss += term.loss;
      return term.slope * weight;
    });
    store<T>(gradient, op.dlogits, row + first);
  }
  loss = warp_sum(loss);
  if (threadIdx.x == 0) {
    losses[sample] = loss;
  }
}

// One warp.
template <class Op>
__global__ void total_loss(Op op, const float* losses) {
  const double sum = sum_in_warp(losses, op.logits.shape.n);
  if (threadIdx.x == 0) {
    *op.loss = static_cast<float>(sum * sample_share(op));
  }
}

}  // namespace

std::size_t scratch_bytes(const CrossEntropy& op) { return sizeof(float) * op.logits.shape.n; }

void run(const CrossEntropy& op, void* scratch, cudaStream_t stream) {
  auto* losses = static_cast<float*>(scratch);
  with_element_type(op.logits.type, [&]<class T>(T) {
    launch(cross_entropy<T>, sample_grid(op.logits), stream, op, losses);
  });
  launch(total_loss<CrossEntropy>, one_warp(), stream, op, losses);
}

std::size_t scratch_bytes(const ElementLoss& op) { return sizeof(float) * op.logits.shape.n; }

void run(const ElementLoss& op, void* scratch, cudaStream_t stream) {
  auto* losses = static_cast<float*>(scratch);
  with_element_type(op.logits.type, [&]<class T>(T) {
    launch(element_losses<T>, sample_grid(op.logits), stream, op, losses);
  });
  launch(total_loss<ElementLoss>, one_warp(), stream, op, losses);
}

}  // namespace convoy::kernels::cuda
