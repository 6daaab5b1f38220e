// Which part of a stored image the network sees, and at what size.
#pragma once

#include "base/size_schedule.h"
#include "data/augment/augmentation.h"
#include "data/augment/draws.h"
#include "data/image/resize.h"
#include "data/shards/split.h"

namespace convoy {

// What becomes of an image that has another shape than the network takes.
enum class ResizeMode : std::uint8_t { crop, squeeze, pad };
inline constexpr std::array<const char*, 3> kResizeNames = {"crop", "squeeze", "pad"};

struct Transform {
  Shape image;         // that the network sees
  int short_side = 0;  // to resize to before the centre is cut out; 0 resizes the whole image
  ResizeMode fit = ResizeMode::crop;  // without a short side, that too squeezes
  Interpolation interpolation = Interpolation::bilinear;
  Augmentation augmentation;  // of which it has the loader's parts done
  DType stored = DType::u8;   // the samples' type
  ValueRange range;           // and their black and white

  // What the loader hands on, with black at 0 and white at 255.
  DType output() const {
    return stored == DType::u8 && range == ValueRange() ? stored : DType::f32;
  }
  std::size_t bytes() const { return size_of(output()) * image.elements(); }
  void take_values_from(const PixelFormat& format) {
    stored = format.stored;
    range = format.stored_range();
  }
  // The same view of each image, at another size.
  Transform at(ImageSize size) const;
  // Whether the split's bytes go to the device as they are.
  bool passes(const Split& split) const {
    return split.is_plain() && !augmentation.crop && !augmentation.retouches() &&
           short_side <= std::min(image.h, image.w) && image == split.header().image &&
           output() == DType::u8;
  }
};

// What the user asked of the transform. A zero leaves a number to the data.
struct ResizeOptions {
  ImageSize size;
  ImageSize evaluation_size;
  int evaluation_short_side = 0;
  int channels = 0;
  Interpolation interpolation = Interpolation::bilinear;
  std::optional<ResizeMode> fit;
  bool as_for_imagenet = false;  // its size by default, and a margin in evaluation
};

// ImageNet's convention.
inline constexpr int kUsualSize = 224;
inline constexpr int kUsualShortSide = 256;

struct Transforms {
  Transform training;
  Transform evaluation;

  // `stored` has no height where the images differ in size.
  static Transforms of(const Shape& stored, const Augmentation& augmentation,
                       const ResizeOptions& resize, const PixelFormat& format = {});
};

// The part of a stored image that is shown. The filter may reach as far as `reach`.
struct Frame {
  Region region;
  Box reach;
  Box place;  // in the output, which is black around it
};

Frame frame_for(const Transform& transform, const Shape& stored, const Showing& showing = {});

// The whole pixels that cover a region and a margin, within the image.
Box box_around(const Region& region, double margin, int height, int width);

// Throws unless `side` pixels can be cut from an image resized to `short_side`.
void require_room_to_crop(int short_side, int side);

}  // namespace convoy
