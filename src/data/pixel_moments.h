// Measures each channel's mean and deviation.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "base/batch.h"

namespace convoy {

class PixelMoments {
 public:
  explicit PixelMoments(int channels) : sums_(channels), squares_(channels) {}

  // Whole pixels, channels interleaved.
  void add(std::span<const std::uint8_t> pixels) {
    const std::size_t channels = sums_.size();
    for (std::size_t c = 0; c < channels; ++c) {
      std::uint64_t sum = 0;
      std::uint64_t squares = 0;
      for (std::size_t i = c; i < pixels.size(); i += channels) {
        sum += pixels[i];
        squares += std::uint64_t{pixels[i]} * pixels[i];
      }
      sums_[c] += sum;
      squares_[c] += squares;
    }
    count_ += pixels.size() / std::max<std::size_t>(channels, 1);
  }

  // A channel that never varies gets a deviation of 1, so that dividing by it is harmless.
  Normalisation normalisation() const {
    Normalisation result;
    const auto count = static_cast<double>(count_);
    for (std::size_t c = 0; c < sums_.size(); ++c) {
      const double mean = static_cast<double>(sums_[c]) / count;
      const double variance = static_cast<double>(squares_[c]) / count - mean * mean;
      result.mean.push_back(mean / 255);
      result.std.push_back(variance > 1e-9 ? std::sqrt(variance) / 255 : 1);
    }
    return result;
  }

 private:
  std::vector<std::uint64_t> sums_;
  std::vector<std::uint64_t> squares_;
  std::uint64_t count_ = 0;
};

}  // namespace convoy
