#include "run/api/device_view.h"

#include <cmath>

#include "kernels/ops/input.h"

namespace convoy {

Image as_on_device(const Image& image, Pick pick, const Box& erased, std::span<const double> mean) {
  const Shape& shape = image.shape;
  const auto tensor = [&](const void* data) {
    return Tensor{.buffer = 0, .type = image.type, .shape = shape, .data = const_cast<void*>(data)};
  };
  pick.row = 0;
  const Augment op{
      .images = tensor(image.pixels.data()), .picks = tensor(&pick), .erased = tensor(&erased)};
  Image shown;
  shown.reshape(shape.h, shape.w, shape.c, DType::f32);
  auto* to = shown.row<float>(0);
  for (int y = 0; y < shape.h; ++y) {
    for (int x = 0; x < shape.w; ++x) {
      const kernels::Shown pixel = kernels::shown_at(op, 0, y, x);
      for (int c = 0; c < shape.c; ++c) {
        *to++ = pixel.erased ? static_cast<float>(255 * mean[c]) : pixel.value(c, 1, 0);
      }
    }
  }
  return shown;
}

void mix_into(Image& own, const Image& partner, const BatchTerms& terms) {
  const Shape& shape = own.shape;
  for (int y = 0; y < shape.h; ++y) {
    for (int i = 0; i < shape.w * shape.c; ++i) {
      float& value = own.row<float>(y)[i];
      value = std::lerp(partner.view().at<float>(y)[i], value,
                        kernels::own_share(terms, y, i / shape.c));
    }
  }
}

}  // namespace convoy
