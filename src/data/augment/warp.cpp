#include "data/augment/warp.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace convoy {
namespace {

// A size that is known to the compiler makes each copy one or two moves.
template <class Size>
void warp_pixels(const ImageView from, const Warp by, const Shape shape, std::uint8_t* to,
                 Size size) {
  const double width = from.shape.w;
  const double height = from.shape.h;
  for (int y = 0; y < shape.h; ++y) {
    for (int x = 0; x < shape.w; ++x, to += size) {
      const double column = (x + 0.5) * by.xx + (y + 0.5) * by.xy + by.x0;
      const double row = (x + 0.5) * by.yx + (y + 0.5) * by.yy + by.y0;
      if (column >= 0 && column < width && row >= 0 && row < height) {
        std::memcpy(
            to, from.pixels + static_cast<int>(row) * from.stride + static_cast<int>(column) * size,
            size);
      } else {
        std::memset(to, 0, size);
      }
    }
  }
}

}  // namespace

Warp Warp::rotation(const Shape& image, double radians) {
  const double cos = std::cos(radians);
  const double sin = std::sin(radians);
  const double x = image.w / 2.0;
  const double y = image.h / 2.0;
  return {cos, -sin, x - x * cos + y * sin, sin, cos, y - x * sin - y * cos};
}

Warp Warp::quarter_turn(const Shape& source) { return {0, -1, 1.0 * source.w, 1, 0, 0}; }

Warp Warp::then(const Warp& next) const {
  return {xx * next.xx + xy * next.yx,      xx * next.xy + xy * next.yy,
          xx * next.x0 + xy * next.y0 + x0, yx * next.xx + yy * next.yx,
          yx * next.xy + yy * next.yy,      yx * next.x0 + yy * next.y0 + y0};
}

void warp(const Image& from, const Warp& by, Image& to) {
  const auto with = [&](auto size) {
    warp_pixels(from.view(), by, to.shape, to.pixels.data(), size);
  };
  const std::size_t size = from.view().pixel_bytes();
  if (size == 1) {
    with(std::integral_constant<std::size_t, 1>());
  } else if (size == 3) {
    with(std::integral_constant<std::size_t, 3>());
  } else {
    with(size);
  }
}

}  // namespace convoy
