#include "data/framing.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "image/codec.h"
#include "image/jpeg.h"
#include "kernels/common/sampling.h"

namespace convoy {
namespace {

constexpr int kUsualSize = 224;
constexpr double kWidest = 4.0 / 3;

int nearest(double value) { return static_cast<int>(std::nearbyint(value)); }  // as Python rounds

Frame random_frame(const Shape& stored, const Cursor& cursor, std::int64_t sample) {
  const kernels::Random random(cursor.seed, kernels::Purpose::augment, cursor.epoch);
  std::uint64_t draw = sample * kernels::kDrawsPerSample;
  const bool flip = random.below(draw++, 2) != 0;
  // If no attempt fits: the largest centred box whose shape is allowed.
  Box box{.height = std::min(stored.h, nearest(stored.w * kWidest)),
          .width = std::min(stored.w, nearest(stored.h * kWidest))};
  box.top = (stored.h - box.height) / 2;
  box.left = (stored.w - box.width) / 2;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = std::lerp(0.08, 1.0, random.uniform(draw++)) * stored.h * stored.w;
    const double aspect = std::pow(kWidest, 2 * random.uniform(draw++) - 1);
    const int height = nearest(std::sqrt(area / aspect));
    const int width = nearest(std::sqrt(area * aspect));
    if (height > 0 && height <= stored.h && width > 0 && width <= stored.w) {
      box = {random.below(draw, stored.h - height + 1),
             random.below(draw + 1, stored.w - width + 1), height, width};
      break;
    }
  }
  return {{1.0 * box.top, 1.0 * box.left, 1.0 * box.height, 1.0 * box.width}, box, flip};
}

// The whole pixels that cover a region and a margin, within the image.
Box box_around(const Region& region, double margin, int height, int width) {
  const int top = std::clamp(static_cast<int>(region.top - margin), 0, height - 1);
  const int left = std::clamp(static_cast<int>(region.left - margin), 0, width - 1);
  const auto end = [&](double edge, int limit) {
    return std::min(static_cast<int>(std::ceil(edge + margin)), limit);
  };
  return {top, left, end(region.top + region.height, height) - top,
          end(region.left + region.width, width) - left};
}

Frame centre_frame(const Framing& framing, const Shape& stored) {
  const Shape resized =
      framing.short_side > 0 ? with_short_side(stored, framing.short_side) : framing.image;
  const double down = 1.0 * stored.h / resized.h;
  const double across = 1.0 * stored.w / resized.w;
  const Region region{nearest((resized.h - framing.image.h) / 2.0) * down,
                      nearest((resized.w - framing.image.w) / 2.0) * across, framing.image.h * down,
                      framing.image.w * across};
  return {region, box_around(region, std::max({down, across, 1.0}), stored.h, stored.w)};
}

// Decoding at a reduced scale filters differently, so at least half of the shrinking is left to the
// resizer, which hides that.
int shrink_for(const Region& region, const Shape& image) {
  const double spare = std::min(region.height / image.h, region.width / image.w) / 2;
  return spare >= 8 ? 8 : spare >= 4 ? 4 : spare >= 2 ? 2 : 1;
}

Region shrunk(const Region& region, int by) {
  return {region.top / by, region.left / by, region.height / by, region.width / by};
}

Region within(const Box& box, const Region& region) {
  return {region.top - box.top, region.left - box.left, region.height, region.width};
}

template <class Work>
auto blaming(const Split& split, std::int64_t sample, Work work) {
  try {
    return work();
  } catch (const Damage& damage) {
    split.damaged(sample, fmt::format("cannot be decoded ({})", damage.what()));
  }
}

}  // namespace

Framing Framing::for_training(const Shape& stored, Augmentation augmentation, int size) {
  const bool imagenet = augmentation == Augmentation::imagenet;
  if (!imagenet && stored.h > 0 && (size == 0 || (size == stored.h && size == stored.w))) {
    return {stored};
  }
  size = size > 0 ? size : kUsualSize;
  return {{1, size, size, stored.c}, imagenet ? size * 256 / kUsualSize : size, imagenet};
}

Frame frame_for(const Framing& framing, const Shape& stored, const Cursor& cursor,
                std::int64_t sample) {
  return framing.random_crop ? random_frame(stored, cursor, sample) : centre_frame(framing, stored);
}

Frame Renderer::render(const Split& split, std::int64_t sample, ByteSpan bytes,
                       const Framing& framing, const Cursor& cursor, std::uint8_t* output) {
  return blaming(split, sample, [&] {
    if (split.is_plain() || image_format(bytes) != ImageFormat::jpeg) {
      const ImageView view = split.is_plain() ? ImageView::of(bytes.data(), split.header().image)
                                              : decode_image(bytes, decoded_);
      const Frame frame = frame_for(framing, view.shape, cursor, sample);
      draw(view.crop(frame.reach), within(frame.reach, frame.region), framing.image, output);
      return frame;
    }
    JpegDecoder jpeg(bytes);
    const Shape stored = jpeg.shape();
    const Frame frame = frame_for(framing, stored, cursor, sample);
    const int shrink = shrink_for(frame.region, framing.image);
    const Box& reach = frame.reach;
    const Box box = box_around(
        shrunk({1.0 * reach.top, 1.0 * reach.left, 1.0 * reach.height, 1.0 * reach.width}, shrink),
        0, ceil_div(stored.h, shrink), ceil_div(stored.w, shrink));
    draw(jpeg.decode(box, shrink, decoded_), within(box, shrunk(frame.region, shrink)),
         framing.image, output);
    return frame;
  });
}

void Renderer::draw(const ImageView& view, const Region& region, const Shape& image,
                    std::uint8_t* output) {
  if (view.shape.c == image.c) {
    resizer_.resize(view, region, image.h, image.w, output);
    return;
  }
  converted_.reshape(image.h, image.w, view.shape.c);
  resizer_.resize(view, region, image.h, image.w, converted_.pixels.data());
  copy_pixels(converted_.view(), image.c, output);
}

ImageView Renderer::whole(const Split& split, std::int64_t sample, ByteSpan bytes) {
  if (split.is_plain()) {
    return ImageView::of(bytes.data(), split.header().image);
  }
  return blaming(split, sample, [&] {
    const ImageView view = decode_image(bytes, decoded_);
    converted_.reshape(view.shape.h, view.shape.w, split.header().image.c);
    copy_pixels(view, converted_.shape.c, converted_.pixels.data());
    return converted_.view();
  });
}

}  // namespace convoy
