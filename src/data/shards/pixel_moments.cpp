#include "data/shards/pixel_moments.h"

#include <cmath>

namespace convoy {

PixelMoments::PixelMoments(const ImageView& image) : PixelMoments(image.shape.c) {
  const Shape& shape = image.shape;
  pixels = static_cast<std::uint64_t>(shape.h) * shape.w;
  for (int y = 0; y < shape.h; ++y) {
    for (std::size_t c = 0; c < sums.size() / 2; ++c) {
      std::uint32_t sum = 0;  // even the longest row fits
      std::uint32_t squares = 0;
      const std::uint8_t* value = image.at(y) + c;
      for (int x = 0; x < shape.w; ++x, value += shape.c) {
        sum += *value;
        squares += *value * *value;
      }
      sums[2 * c] += sum;
      sums[2 * c + 1] += squares;
    }
  }
}

void PixelMoments::add(const PixelMoments& other) {
  pixels += other.pixels;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] += other.sums[i % other.sums.size()];
  }
}

Normalisation PixelMoments::normalisation() const {
  Normalisation result;
  const auto count = static_cast<double>(pixels);
  for (std::size_t i = 0; i < sums.size(); i += 2) {
    const double mean = static_cast<double>(sums[i]) / count;
    const double variance = static_cast<double>(sums[i + 1]) / count - mean * mean;
    result.mean.push_back(mean / 255);
    result.std.push_back(variance > 1e-9 ? std::sqrt(variance) / 255 : 1);
  }
  return result;
}

}  // namespace convoy
