#include "data/image/image.h"

#include <algorithm>

#include "base/error.h"

namespace convoy {

void require_possible_size(std::int64_t height, std::int64_t width) {
  if (height < 1 || width < 1) {
    throw Damage("it has no pixels");
  }
  if (height > kLongestSide || width > kLongestSide || height * width > kMostPixels) {
    throw Damage("it has {}x{} pixels, and the limit is {} in all and {} a side", width, height,
                 kMostPixels, kLongestSide);
  }
}

void Image::reshape(std::int64_t height, std::int64_t width, int channels) {
  require_possible_size(height, width);
  shape = {1, static_cast<int>(height), static_cast<int>(width), channels};
  pixels.resize(shape.elements());
}

void copy_pixels(const ImageView& from, int channels, std::uint8_t* to) {
  const Shape& shape = from.shape;
  if (shape.c != channels && shape.c * channels != 3) {
    throw Damage("it has {} channels, where {} are wanted", shape.c, channels);
  }
  for (int y = 0; y < shape.h; ++y) {
    const std::uint8_t* row = from.at(y);
    if (shape.c == channels) {
      to = std::copy_n(row, shape.w * channels, to);
      continue;
    }
    for (int x = 0; x < shape.w; ++x, row += shape.c) {
      if (channels == 3) {
        to = std::fill_n(to, 3, *row);
      } else {
        *to++ = (row[0] * 19595 + row[1] * 38470 + row[2] * 7471 + 0x8000) >> 16;  // ITU-R 601
      }
    }
  }
}

Image copy_of(const ImageView& view, int channels) {
  Image image;
  image.reshape(view.shape.h, view.shape.w, channels);
  copy_pixels(view, channels, image.pixels.data());
  return image;
}

Image upright(const Image& image, int orientation) {
  const Shape& shape = image.shape;
  const bool swap = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image turned;
  turned.reshape(swap ? shape.w : shape.h, swap ? shape.h : shape.w, shape.c);
  std::uint8_t* to = turned.pixels.data();
  for (int y = 0; y < turned.shape.h; ++y) {
    for (int x = 0; x < turned.shape.w; ++x) {
      const int row = swap ? x : y;
      const int column = swap ? y : x;
      to = std::copy_n(image.view().at(from_bottom ? shape.h - 1 - row : row,
                                       from_right ? shape.w - 1 - column : column),
                       shape.c, to);
    }
  }
  return turned;
}

}  // namespace convoy
