#include "run/train/thumbnails.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "data/image/codec.h"
#include "data/shards/renderer.h"

namespace convoy {
namespace {

constexpr int kThumbnailSide = 128;

// Deep images seldom use all of their range, and would look nearly black.
Image for_the_eye(const ImageView& view) {
  const std::vector<int> bands = view.shape.c < 3 ? std::vector{1} : std::vector{1, 2, 3};
  Image shown = pick_bands(view, bands);
  if (shown.type == DType::u8) {
    return shown;
  }
  const ValueSurvey values(shown.view(), {});
  const ValueRange own{values.least, values.most, true};
  return converted(shown.view(), own.span() > 0 ? own : ValueRange(), DType::u8);
}

// It is not worth a job.
std::string name_if_whole(const Split& split, std::int64_t sample) try {
  return split.name_of(sample);
} catch (const DamagedShard&) {
  return std::to_string(sample);
}

// As the network saw it, but small.
std::string thumbnail(const Split& split, std::int64_t sample, Transform transform) {
  Shape& image = transform.image;
  if (const int side = std::max(image.h, image.w); side > kThumbnailSide) {
    for (int* extent : {&image.h, &image.w, &transform.short_side}) {
      *extent = ceil_div(*extent * kThumbnailSide, side);
    }
  }
  Bytes stored;
  Bytes pixels(transform.bytes());
  Renderer().render(split, sample, split.fetch(sample, stored).bytes, transform, {}, pixels.data());
  const Image shown = for_the_eye(ImageView::of(pixels.data(), image, transform.output()));
  return std::string(as_text(encode_png(shown.view())));
}

}  // namespace

void illustrate(std::span<Mistake> mistakes, const Split& split, const Transform& transform) {
  for (Mistake& mistake : mistakes) {
    mistake.name = name_if_whole(split, mistake.sample);
    mistake.png = thumbnail(split, mistake.sample, transform);
  }
}

}  // namespace convoy
