// Affine maps of an image, which take the nearest pixel as torchvision's do by default.
#pragma once

#include "data/image/image.h"

namespace convoy {

// Where in the source an output point lies: x * xx + y * xy + x0, and likewise for y.
struct Warp {
  double xx = 1, xy = 0, x0 = 0;
  double yx = 0, yy = 1, y0 = 0;

  // These two turn anticlockwise.
  static Warp rotation(const Shape& image, double radians);
  static Warp quarter_turn(const Shape& source);
  static Warp upside_down(const Shape& image) { return {.yy = -1, .y0 = 1.0 * image.h}; }

  // Of this one's output.
  Warp then(const Warp& next) const;
};

// `to` has its shape already. What lies outside the source is black.
void warp(const Image& from, const Warp& by, Image& to);

}  // namespace convoy
