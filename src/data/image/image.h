// Pixels in memory: 8 bits, channels interleaved.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "base/shape.h"
#include "base/step_data.h"

namespace convoy {

// Far above any photograph, and below what a few decoding threads could not hold.
inline constexpr std::int64_t kMostPixels = std::int64_t{1} << 27;
inline constexpr int kLongestSide = 65500;

// Pixels that are held elsewhere.
struct ImageView {
  const std::uint8_t* pixels = nullptr;
  Shape shape;
  std::size_t stride = 0;

  static ImageView of(const std::uint8_t* pixels, const Shape& shape) {
    return {pixels, shape, static_cast<std::size_t>(shape.w) * shape.c};
  }
  const std::uint8_t* at(int y, int x = 0) const {
    return pixels + y * stride + static_cast<std::size_t>(x) * shape.c;
  }
  ImageView crop(const Box& box) const {
    return {at(box.top, box.left), {1, box.height, box.width, shape.c}, stride};
  }
};

struct Image {
  Shape shape;
  Bytes pixels;

  // Throws Damage beyond the limits above. Keeps the memory that it has.
  void reshape(std::int64_t height, std::int64_t width, int channels);
  ImageView view() const { return ImageView::of(pixels.data(), shape); }
  std::uint8_t* row(int y) { return pixels.data() + shape.index(0, y, 0); }
};

void require_possible_size(std::int64_t height, std::int64_t width);

// Copies to `channels` channels without gaps. Grey and RGB convert as they do in Pillow.
void copy_pixels(const ImageView& from, int channels, std::uint8_t* to);

Image copy_of(const ImageView& view, int channels);

// Turns and mirrors it as an EXIF orientation from 1 to 8 asks.
Image upright(const Image& image, int orientation);

}  // namespace convoy
