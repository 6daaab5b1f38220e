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
  // Each channel has `terms` sums.
  ChannelSums(const Matrix& size, int terms, void* scratch = nullptr)
      : size_(size),
        width_(std::int64_t{terms} * size.channels),
        chunk_rows_(std::clamp<std::int64_t>(size.rows / 64, 32, 512)),
        chunks_(ceil_div(size.rows, chunk_rows_)),
        totals_(static_cast<double*>(scratch)) {}

  std::size_t scratch_bytes() const { return width_ * (sizeof(double) + chunks_ * sizeof(float)); }

  // kernel(op, begin, end, sums) adds rows [begin, end) to sums[term][channel].
  template <class Kernel, class Op>
  void compute(Kernel kernel, const Op& op) {
    auto* partials = reinterpret_cast<float*>(totals_ + width_);
    parallel_ranges(
        chunks_, chunk_rows_ * size_.channels, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t chunk = begin; chunk < end; ++chunk) {
            float* sums = partials + chunk * width_;
            std::fill_n(sums, width_, 0.0F);
            kernel(op, chunk * chunk_rows_, std::min((chunk + 1) * chunk_rows_, size_.rows), sums);
          }
        });
    std::fill_n(totals_, width_, 0.0);
    for (std::int64_t chunk = 0; chunk < chunks_; ++chunk) {
      for (std::int64_t i = 0; i < width_; ++i) {
        totals_[i] += partials[chunk * width_ + i];
      }
    }
  }

  double total(int term, int channel) const { return totals_[term * size_.channels + channel]; }

 private:
  Matrix size_;
  std::int64_t width_;
  std::int64_t chunk_rows_;
  std::int64_t chunks_;
  double* totals_;
};

}  // namespace convoy::kernels::cpu
