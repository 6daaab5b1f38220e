// Antialiased resizing, as Pillow and torchvision do it.
#pragma once

#include <string>
#include "data/image/image.h"
#include "kernels/image/resample.h"

namespace convoy {

// A part of an image whose edges need not lie between pixels.
struct Region {
  double top = 0;
  double left = 0;
  double height = 0;
  double width = 0;
};

enum class Interpolation : std::uint8_t { bilinear, bicubic };

// In the order of the enumerators.
inline std::vector<std::string> interpolation_names() { return {"bilinear", "bicubic"}; }

// How many pixels the filter reaches to each side, when it does not shrink.
constexpr double radius_of(Interpolation kind) { return kind == Interpolation::bicubic ? 2 : 1; }

// The size that torchvision's Resize(short_side) gives.
Shape with_short_side(const Shape& shape, int short_side);

// Keeps its tables from call to call, so it soon stops allocating.
class Resizer {
 public:
  // The filter reaches beyond the region, but not beyond the view, which is of u8 or f32. So is
  // the output.
  void resize(const ImageView& view, const Region& region, int height, int width,
              std::uint8_t* output, Interpolation kind = Interpolation::bilinear);

 private:
  struct Axis {
    std::vector<int> first;
    std::vector<float> weights;

    kernels::AxisFilter plan(double start, double length, int inputs, int outputs,
                             Interpolation kind);
  };

  Axis rows_;
  Axis columns_;
  std::vector<float> input_row_;
  std::vector<float> output_row_;
};

}  // namespace convoy
