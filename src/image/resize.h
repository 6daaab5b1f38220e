// Antialiased bilinear resizing, as Pillow and torchvision do it.
#pragma once

#include "image/image.h"
#include "kernels/image/resample.h"

namespace convoy {

// A part of an image whose edges need not lie between pixels.
struct Region {
  double top = 0;
  double left = 0;
  double height = 0;
  double width = 0;
};

// The size that torchvision's Resize(short_side) gives.
Shape with_short_side(const Shape& shape, int short_side);

// Keeps its tables from call to call, so it soon stops allocating.
class Resizer {
 public:
  // The filter reaches beyond the region, but not beyond the view.
  void resize(const ImageView& view, const Region& region, int height, int width,
              std::uint8_t* output);

 private:
  struct Axis {
    std::vector<int> first;
    std::vector<float> weights;

    kernels::Filter plan(double start, double length, int inputs, int outputs);
  };

  Axis rows_;
  Axis columns_;
  std::vector<float> input_row_;
  std::vector<float> output_row_;
};

}  // namespace convoy
