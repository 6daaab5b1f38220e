// Softmax cross-entropy and accuracy: a warp for each sample, then one warp that sums the samples.
#include <cmath>

#include "kernels/cuda/group.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/warp.cuh"
#include "kernels/ops/loss.h"

namespace convoy::kernels::cuda {
namespace {

constexpr int kSamplesPerBlock = 4;
constexpr int kScores = sizeof(EvalTotals) / sizeof(double);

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

  __device__ float logit(int c) const { return static_cast<float>(row_[c]); }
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

// A sample_grid. `scores` gets each sample's, as [field of EvalTotals][sample].
template <class T>
__global__ void score(Score op, float* scores) {
  const std::int64_t samples = op.logits.shape.n;
  const int sample = warp_sample();
  if (sample >= samples) {
    return;
  }
  const int label = op.labels[sample];
  float loss = 0;
  int ahead = 0;
  if (label != kNoLabel) {
    const Softmax<T> softmax(op.logits, op.classes, sample);
    const float own = softmax.logit(label);
    softmax.for_each_class(
        [&](int c, float logit) { ahead += logit > own || (logit == own && c < label) ? 1 : 0; });
    ahead = warp_sum(ahead);
    loss = -softmax.log_probability(own);
  }
  if (threadIdx.x == 0) {
    const bool ranked = label != kNoLabel && !std::isnan(loss);
    scores[sample] = loss;
    scores[samples + sample] = ranked && ahead < 1 ? 1 : 0;
    scores[2 * samples + sample] = ranked && ahead < 5 ? 1 : 0;
    scores[3 * samples + sample] = label != kNoLabel ? 1 : 0;
  }
}

// One warp.
__global__ void total_loss(CrossEntropy op, const float* losses) {
  const double sum = sum_in_warp(losses, op.logits.shape.n);
  if (threadIdx.x == 0) {
    *op.loss = static_cast<float>(sum * sample_share(op));
  }
}

// One warp.
__global__ void total_scores(Score op, const float* scores) {
  const std::int64_t samples = op.logits.shape.n;
  const EvalTotals batch{sum_in_warp(scores, samples), sum_in_warp(scores + samples, samples),
                         sum_in_warp(scores + 2 * samples, samples),
                         sum_in_warp(scores + 3 * samples, samples)};
  if (threadIdx.x == 0) {
    op.totals->loss += batch.loss;
    op.totals->top1 += batch.top1;
    op.totals->top5 += batch.top5;
    op.totals->samples += batch.samples;
  }
}

}  // namespace

std::size_t scratch_bytes(const CrossEntropy& op) { return sizeof(float) * op.logits.shape.n; }

void run(const CrossEntropy& op, void* scratch, cudaStream_t stream) {
  auto* losses = static_cast<float*>(scratch);
  with_element_type(op.logits.type, [&]<class T>(T) {
    launch(cross_entropy<T>, sample_grid(op.logits), stream, op, losses);
  });
  launch(total_loss, one_warp(), stream, op, losses);
}

std::size_t scratch_bytes(const Score& op) { return sizeof(float) * kScores * op.logits.shape.n; }

void run(const Score& op, void* scratch, cudaStream_t stream) {
  auto* scores = static_cast<float*>(scratch);
  with_element_type(op.logits.type, [&]<class T>(T) {
    launch(score<T>, sample_grid(op.logits), stream, op, scores);
  });
  launch(total_scores, one_warp(), stream, op, scores);
}

}  // namespace convoy::kernels::cuda
