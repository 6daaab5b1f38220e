#include "data/image/resize.h"

#include <algorithm>
#include <cmath>

namespace convoy {
namespace {

// A triangle, or Keys's cubic with a = -1/2.
float filter_weight(Interpolation kind, float x) {
  if (kind == Interpolation::bilinear) {
    return std::max(1 - x, 0.0F);
  }
  return x < 1 ? (1.5F * x - 2.5F) * x * x + 1 : x < 2 ? ((-0.5F * x + 2.5F) * x - 4) * x + 2 : 0;
}

}  // namespace

Shape with_short_side(const Shape& shape, int short_side) {
  const std::int64_t shortest = std::min(shape.h, shape.w);
  return {1, static_cast<int>(std::int64_t{shape.h} * short_side / shortest),
          static_cast<int>(std::int64_t{shape.w} * short_side / shortest), shape.c};
}

// The filter's unit is an output pixel, or an input pixel if that is wider.
kernels::AxisFilter Resizer::Axis::plan(double start, double length, int inputs, int outputs,
                                        Interpolation kind) {
  const double scale = length / outputs;
  const double reach = radius_of(kind) * std::max(scale, 1.0);
  const int taps = std::min(static_cast<int>(std::ceil(2 * reach)), inputs);
  const auto slope = static_cast<float>(radius_of(kind) / reach);
  first.resize(outputs);
  weights.resize(static_cast<std::size_t>(outputs) * taps);
  for (int i = 0; i < outputs; ++i) {
    const double centre = std::clamp(start + (i + 0.5) * scale, 0.0, 1.0 * inputs) - 0.5;
    first[i] = std::min(static_cast<int>(std::max(centre - reach + 1, 0.0)), inputs - taps);
    const std::span own = std::span(weights).subspan(static_cast<std::size_t>(i) * taps, taps);
    auto distance = static_cast<float>(first[i] - centre);
    float total = 0;
    for (float& weight : own) {
      total += weight = filter_weight(kind, std::abs(distance++) * slope);
    }
    for (const float share = 1 / total; float& weight : own) {
      weight *= share;
    }
  }
  return {outputs, taps, first.data(), weights.data()};
}

void Resizer::resize(const ImageView& view, const Region& region, int height, int width,
                     std::uint8_t* output, Interpolation kind) {
  const Shape& shape = view.shape;
  input_row_.resize(shape.w * shape.c + kernels::kResampleSlack);
  output_row_.resize(width * shape.c + kernels::kResampleSlack);
  kernels::resample({view.pixels, view.stride, shape.w, shape.c,
                     rows_.plan(region.top, region.height, shape.h, height, kind),
                     columns_.plan(region.left, region.width, shape.w, width, kind),
                     input_row_.data(), output_row_.data(), output, view.type == DType::f32});
}

}  // namespace convoy
