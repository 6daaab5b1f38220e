// Sums down a matrix's columns in two stages: fp32 within chunks of rows, then fp64 across chunks.
// The chunks depend on the matrix alone, so the result does not depend on the threads.
#pragma once

#include <algorithm>
#include <cstddef>

#include "kernels/cpu/parallel.h"
#include "kernels/ops/tensor.h"

namespace convoy::kernels::cpu {

class ChannelSums {
 public:
  // Each channel has `terms` sums, for each of so many equal runs of rows.
  ChannelSums(const Matrix& size, int terms, void* scratch = nullptr, int segments = 1)
      : channels_(size.channels),
        width_(std::int64_t{terms} * size.channels),
        segments_(segments),
        segment_rows_(size.rows / segments),
        chunk_rows_(round_up<std::int64_t>(std::clamp<std::int64_t>(size.rows / 32, 64, 512), 32)),
        chunks_each_(ceil_div(segment_rows_, chunk_rows_)),
        partials_(static_cast<float*>(scratch)) {}

  std::size_t scratch_bytes() const { return segments_ * chunks_each_ * width_ * sizeof(float); }

  // kernel(op, begin, end, sums) adds rows [begin, end) to sums[term][channel].
  template <class Kernel, class Op>
  void compute(Kernel kernel, const Op& op) {
    const auto sum_chunks = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t chunk = begin; chunk < end; ++chunk) {
        const std::int64_t segment = chunk / chunks_each_ * segment_rows_;
        const std::int64_t first = chunk % chunks_each_ * chunk_rows_;
        float* sums = partials_ + chunk * width_;
        std::fill_n(sums, width_, 0.0F);
        kernel(op, segment + first, segment + std::min(first + chunk_rows_, segment_rows_), sums);
      }
    };
    parallel_ranges(segments_ * chunks_each_, std::min(chunk_rows_, segment_rows_) * channels_,
                    sum_chunks);
  }

  double total(int term, int channel, int segment = 0) const {
    const float* first = partials_ + segment * chunks_each_ * width_ + term * channels_ + channel;
    double sum = 0;
    for (std::int64_t chunk = 0; chunk < chunks_each_; ++chunk) {
      sum += first[chunk * width_];
    }
    return sum;
  }

 private:
  std::int64_t channels_;
  std::int64_t width_;
  std::int64_t segments_;
  std::int64_t segment_rows_;
  std::int64_t chunk_rows_;
  std::int64_t chunks_each_;
  float* partials_;
};

}  // namespace convoy::kernels::cpu
