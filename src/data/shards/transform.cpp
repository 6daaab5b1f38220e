#include "data/shards/transform.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "data/augment/crop.h"

namespace convoy {
namespace {

int nearest(double value) { return static_cast<int>(std::nearbyint(value)); }  // as Python rounds

// The stored shape, scaled so that it just fits into the image, or just covers it.
Shape scaled_to(const Shape& image, const Shape& stored, bool covers) {
  const double down = 1.0 * image.h / stored.h;
  const double across = 1.0 * image.w / stored.w;
  const double scale = covers ? std::max(down, across) : std::min(down, across);
  return {1, std::max(nearest(stored.h * scale), 1), std::max(nearest(stored.w * scale), 1)};
}

Box place_for(const Transform& transform, const Shape& stored) {
  const Shape& image = transform.image;
  const Shape own = transform.fit == ResizeMode::pad ? scaled_to(image, stored, false) : image;
  return {(image.h - own.h) / 2, (image.w - own.w) / 2, own.h, own.w};
}

// A crop is distorted, on average, as evaluation's image is.
Frame random_frame(const Transform& transform, const Shape& stored, const Showing& showing) {
  const Shape& model = transform.fit == ResizeMode::crop ? transform.image : stored;
  const Box box = draw_crop(transform.augmentation, showing, stored, 1.0 * model.w / model.h);
  return {{1.0 * box.top, 1.0 * box.left, 1.0 * box.height, 1.0 * box.width},
          box,
          place_for(transform, stored)};
}

Frame centre_frame(const Transform& transform, const Shape& stored) {
  const Box place = place_for(transform, stored);
  Shape resized = transform.short_side > 0 ? with_short_side(stored, transform.short_side)
                                           : Shape{1, place.height, place.width};
  if (resized.h < place.height || resized.w < place.width) {
    resized = scaled_to(transform.image, stored, true);
  }
  const double down = 1.0 * stored.h / resized.h;
  const double across = 1.0 * stored.w / resized.w;
  const Region region{nearest((resized.h - place.height) / 2.0) * down,
                      nearest((resized.w - place.width) / 2.0) * across, place.height * down,
                      place.width * across};
  return {region,
          box_around(region, radius_of(transform.interpolation) * std::max({down, across, 1.0}),
                     stored.h, stored.w),
          place};
}

Transform plain_transform(const Shape& stored, const ResizeOptions& resize, ImageSize size,
                          int short_side) {
  const bool keeps_size = stored.h > 0 && !resize.as_for_imagenet;
  const bool is_given = size.height > 0;
  const bool as_stored =
      keeps_size &&
      (is_given ? size == ImageSize::of(stored) && (short_side == 0 || short_side == size.shorter())
                : short_side == 0);
  if (!is_given) {
    const int side = keeps_size ? std::min(stored.h, stored.w) : kUsualSize;
    size = as_stored ? ImageSize::of(stored) : ImageSize{side, side};
  }
  Transform transform{
      .image = {1, size.height, size.width, resize.channels > 0 ? resize.channels : stored.c},
      .fit = resize.fit.value_or(ResizeMode::crop),
      .interpolation = resize.interpolation};
  if (transform.fit == ResizeMode::crop && (!as_stored || resize.fit)) {
    transform.short_side = short_side > 0           ? short_side
                           : resize.as_for_imagenet ? size.shorter() * kUsualShortSide / kUsualSize
                                                    : size.shorter();
    require_room_to_crop(transform.short_side, size.shorter());
  }
  return transform;
}

}  // namespace

Transform Transform::at(ImageSize size) const {
  const ImageSize own = ImageSize::of(image);
  Transform other = *this;
  other.image.h = size.height;
  other.image.w = size.width;
  if (fit == ResizeMode::crop && size != own) {
    other.short_side = std::max(short_side * size.shorter() / own.shorter(), size.shorter());
  }
  return other;
}

Box box_around(const Region& region, double margin, int height, int width) {
  const int top = std::clamp(static_cast<int>(region.top - margin), 0, height - 1);
  const int left = std::clamp(static_cast<int>(region.left - margin), 0, width - 1);
  const auto end = [&](double edge, int limit) {
    return std::min(static_cast<int>(std::ceil(edge + margin)), limit);
  };
  return {top, left, end(region.top + region.height, height) - top,
          end(region.left + region.width, width) - left};
}

void require_room_to_crop(int short_side, int side) {
  if (short_side < side) {
    throw InputError("--eval-resize is {}, and {} pixels are to be cut from that; raise it",
                     short_side, side);
  }
}

Transforms Transforms::of(const Shape& stored, const Augmentation& augmentation,
                          const ResizeOptions& resize, const PixelFormat& format) {
  if (resize.channels > 0 && resize.channels != stored.c &&
      !(is_grey_or_rgb(resize.channels) && is_grey_or_rgb(stored.c))) {
    throw InputError(
        "--channels takes grey or RGB images, and this is {} channel(s) shown as {}; leave it out",
        stored.c, resize.channels);
  }
  const bool apart = resize.evaluation_size.height > 0 && resize.evaluation_size != resize.size;
  Transforms both{
      plain_transform(stored, resize, resize.size, apart ? 0 : resize.evaluation_short_side),
      plain_transform(stored, resize, apart ? resize.evaluation_size : resize.size,
                      resize.evaluation_short_side)};
  both.training.augmentation = augmentation;
  both.training.take_values_from(format);
  both.evaluation.take_values_from(format);
  return both;
}

Frame frame_for(const Transform& transform, const Shape& stored, const Showing& showing) {
  return transform.augmentation.crop ? random_frame(transform, stored, showing)
                                     : centre_frame(transform, stored);
}

}  // namespace convoy
