// Measures each channel's mean and deviation.
#pragma once

#include "base/batch.h"
#include "data/image/image.h"

namespace convoy {

struct PixelMoments {
  PixelMoments() = default;
  explicit PixelMoments(int channels) : sums(2 * static_cast<std::size_t>(channels)) {}
  explicit PixelMoments(const ImageView& image);

  // Grey counts for every channel.
  void add(const PixelMoments& other);
  // A channel that never varies gets a deviation of 1, so that dividing by it is harmless.
  Normalisation normalisation() const;

  std::uint64_t pixels = 0;
  std::vector<std::uint64_t> sums;  // by channel: of the values, and of their squares
};

}  // namespace convoy
