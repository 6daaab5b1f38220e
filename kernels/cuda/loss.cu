// Softmax cross-entropy and accuracy: a warp for each sample, then one warp that sums the samples.
#include <cmath>

#include "kernels/cuda/group.cuh"
#include "kernels/cuda/kernels.h"

namespace convoy::kernels::cuda {
namespace {

constexpr unsigned kWholeWarp = 0xffffffff;
constexpr int kSamplesPerBlock = 4;
constexpr int kScores = sizeof(EvalTotals) / sizeof(double);

// x runs over a warp's lanes, and y over samples.
Grid sample_grid(const LogitsArgs& logits) {
  const auto blocks =
      static_cast<unsigned>(ceil_div<std::int64_t>(logits.size.rows, kSamplesPerBlock));
  return {dim3(blocks), dim3(kWarpThreads, kSamplesPerBlock)};
}

Grid one_warp() { return {dim3(1), dim3(kWarpThreads)}; }

__device__ int warp_sample() { return static_cast<int>(blockIdx.x * blockDim.y + threadIdx.y); }

// Every lane gets the result.
template <class Value, class Combine>
__device__ Value across_warp(Value value, Combine combine) {
  for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

template <class Value>
__device__ Value warp_sum(Value value) {
  return across_warp(value, [](Value a, Value b) { return a + b; });
}

// One sample's logits, shared out among a warp's lanes by channel group.
template <class T>
class Softmax {
 public:
  __device__ Softmax(const LogitsArgs& logits, int sample)
      : row_(static_cast<const T*>(logits.values) + std::int64_t{sample} * logits.size.channels),
        channels_(logits.size.channels),
        classes_(logits.classes) {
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
__global__ void cross_entropy(CrossEntropyArgs args, float* losses) {
  const int sample = warp_sample();
  if (sample >= args.logits.size.rows) {
    return;
  }
  const Softmax<T> softmax(args.logits, sample);
  const int label = args.logits.labels[sample];
  const auto weight = static_cast<float>(args.step->loss_scale / args.global_batch);
  softmax.for_each_group([&](int first, const Group& logits) {
    const Group gradient = make_group([&](int i) {
      const float error =
          expf(softmax.log_probability(logits[i])) - (first + i == label ? 1.0F : 0.0F);
      return first + i < args.logits.classes ? error * weight : 0.0F;
    });
    store<T>(gradient, args.dlogits, std::int64_t{sample} * args.logits.size.channels + first);
  });
  if (threadIdx.x == 0) {
    losses[sample] = -softmax.log_probability(softmax.logit(label));
  }
}

// A sample_grid. `scores` gets each sample's, as [field of EvalTotals][sample].
template <class T>
__global__ void score(ScoreArgs args, float* scores) {
  const std::int64_t samples = args.logits.size.rows;
  const int sample = warp_sample();
  if (sample >= samples) {
    return;
  }
  const int label = args.logits.labels[sample];
  float loss = 0;
  int ahead = 0;
  if (label != kNoLabel) {
    const Softmax<T> softmax(args.logits, sample);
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

__device__ double sum_samples(const float* values, std::int64_t count) {
  double sum = 0;
  for (std::int64_t i = threadIdx.x; i < count; i += kWarpThreads) {
    sum += values[i];
  }
  return warp_sum(sum);
}

// One warp.
__global__ void total_loss(CrossEntropyArgs args, const float* losses) {
  const double sum = sum_samples(losses, args.logits.size.rows);
  if (threadIdx.x == 0) {
    *args.loss = static_cast<float>(sum / args.global_batch);
  }
}

// One warp.
__global__ void total_scores(ScoreArgs args, const float* scores) {
  const std::int64_t samples = args.logits.size.rows;
  const EvalTotals batch{sum_samples(scores, samples), sum_samples(scores + samples, samples),
                         sum_samples(scores + 2 * samples, samples),
                         sum_samples(scores + 3 * samples, samples)};
  if (threadIdx.x == 0) {
    args.totals->loss += batch.loss;
    args.totals->top1 += batch.top1;
    args.totals->top5 += batch.top5;
    args.totals->samples += batch.samples;
  }
}

}  // namespace

std::size_t scratch_bytes(const CrossEntropyArgs& args) {
  return sizeof(float) * args.logits.size.rows;
}

void run(const CrossEntropyArgs& args, void* scratch, cudaStream_t stream) {
  auto* losses = static_cast<float*>(scratch);
  with_element_type(args.logits.size.type, [&]<class T>(T) {
    launch(cross_entropy<T>, sample_grid(args.logits), stream, args, losses);
  });
  launch(total_loss, one_warp(), stream, args, losses);
}

std::size_t scratch_bytes(const ScoreArgs& args) {
  return sizeof(float) * kScores * args.logits.size.rows;
}

void run(const ScoreArgs& args, void* scratch, cudaStream_t stream) {
  auto* scores = static_cast<float*>(scratch);
  with_element_type(args.logits.size.type, [&]<class T>(T) {
    launch(score<T>, sample_grid(args.logits), stream, args, scores);
  });
  launch(total_scores, one_warp(), stream, args, scores);
}

}  // namespace convoy::kernels::cuda
