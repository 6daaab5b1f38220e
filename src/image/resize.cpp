#include "image/resize.h"

#include <algorithm>
#include <cmath>

namespace convoy {

Shape with_short_side(const Shape& shape, int short_side) {
  const std::int64_t shortest = std::min(shape.h, shape.w);
  return {1, static_cast<int>(std::int64_t{shape.h} * short_side / shortest),
          static_cast<int>(std::int64_t{shape.w} * short_side / shortest), shape.c};
}

// A triangle as wide as two output pixels, or as two input pixels if those are wider.
kernels::Filter Resizer::Axis::plan(double start, double length, int inputs, int outputs) {
  const double scale = length / outputs;
  const double reach = std::max(scale, 1.0);
  const int taps = std::min(static_cast<int>(std::ceil(2 * reach)), inputs);
  const auto slope = static_cast<float>(1 / reach);
  first.resize(outputs);
  weights.resize(static_cast<std::size_t>(outputs) * taps);
  for (int i = 0; i < outputs; ++i) {
    const double centre = std::clamp(start + (i + 0.5) * scale, 0.0, 1.0 * inputs) - 0.5;
    first[i] = std::min(static_cast<int>(std::max(centre - reach + 1, 0.0)), inputs - taps);
    const std::span own = std::span(weights).subspan(static_cast<std::size_t>(i) * taps, taps);
    auto distance = static_cast<float>(first[i] - centre);
    float total = 0;
    for (float& weight : own) {
      total += weight = std::max(1 - std::abs(distance++) * slope, 0.0F);
    }
    for (const float share = 1 / total; float& weight : own) {
      weight *= share;
    }
  }
  return {outputs, taps, first.data(), weights.data()};
}

void Resizer::resize(const ImageView& view, const Region& region, int height, int width,
                     std::uint8_t* output) {
  const Shape& shape = view.shape;
  input_row_.resize(shape.w * shape.c + kernels::kResampleSlack);
  output_row_.resize(width * shape.c + kernels::kResampleSlack);
  kernels::resample({view.pixels, view.stride, shape.w, shape.c,
                     rows_.plan(region.top, region.height, shape.h, height),
                     columns_.plan(region.left, region.width, shape.w, width), input_row_.data(),
                     output_row_.data(), output});
}

}  // namespace convoy
