#include "data/framing.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "image/codec.h"
#include "image/effects.h"
#include "image/jpeg.h"
#include "kernels/common/sampling.h"

namespace convoy {
namespace {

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
  return {region,
          box_around(region, radius_of(framing.interpolation) * std::max({down, across, 1.0}),
                     stored.h, stored.w)};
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

Framings Framings::of(const Shape& stored, const Sampling& sampling, const Sizing& sizing) {
  const bool imagenet = sampling.augmentation == Augmentation::imagenet;
  const int channels = sizing.channels > 0 ? sizing.channels : stored.c;
  const auto is_picture = [](int count) { return count == 1 || count == 3; };
  if ((channels != stored.c || sampling.trivial_augment) &&
      !(is_picture(channels) && is_picture(stored.c))) {
    throw InputError(
        "{} takes grey or RGB images, and this is {} channel(s) shown as {}; leave it out",
        channels != stored.c ? "--channels" : "--trivial-augment", stored.c, channels);
  }
  const auto framing = [&](int size, int short_side) -> Framing {
    const bool own_size = size == 0 || (size == stored.h && size == stored.w &&
                                        (short_side == 0 || short_side == size));
    if (!imagenet && stored.h > 0 && own_size && (size > 0 || short_side == 0)) {
      return {.image = {1, stored.h, stored.w, channels}, .interpolation = sizing.interpolation};
    }
    size = size > 0 ? size : !imagenet && stored.h > 0 ? std::min(stored.h, stored.w) : kUsualSize;
    short_side = short_side > 0 ? short_side
                 : imagenet     ? size * kUsualShortSide / kUsualSize
                                : size;
    if (short_side < size) {
      throw InputError("--eval-resize is {}, and {} pixels are to be cut from that; raise it",
                       short_side, size);
    }
    return {.image = {1, size, size, channels},
            .short_side = short_side,
            .interpolation = sizing.interpolation};
  };
  const bool apart = sizing.evaluation_size > 0 && sizing.evaluation_size != sizing.size;
  Framings both{
      framing(sizing.size, apart ? 0 : sizing.evaluation_short_side),
      framing(apart ? sizing.evaluation_size : sizing.size, sizing.evaluation_short_side)};
  both.training.random_crop = imagenet;
  both.training.trivial_augment = sampling.trivial_augment;
  return both;
}

Frame frame_for(const Framing& framing, const Shape& stored, const Cursor& cursor,
                std::int64_t sample) {
  return framing.random_crop ? random_frame(stored, cursor, sample) : centre_frame(framing, stored);
}

template <class Choose>
Frame Renderer::draw_file(ByteSpan file, const Framing& framing, Choose choose,
                          std::uint8_t* output) {
  if (image_format(file) != ImageFormat::jpeg) {
    const ImageView view = decode_image(file, decoded_);
    return draw_frame(view, choose(view.shape), framing, output);
  }
  JpegDecoder jpeg(file);
  const Shape stored = jpeg.shape();
  const Frame frame = choose(stored);
  const int shrink = shrink_for(frame.region, framing.image);
  const Box& reach = frame.reach;
  const Box box = box_around(
      shrunk({1.0 * reach.top, 1.0 * reach.left, 1.0 * reach.height, 1.0 * reach.width}, shrink), 0,
      ceil_div(stored.h, shrink), ceil_div(stored.w, shrink));
  draw(jpeg.decode(box, shrink, decoded_), within(box, shrunk(frame.region, shrink)), framing,
       output);
  return frame;
}

Frame Renderer::render(const Split& split, std::int64_t sample, ByteSpan bytes,
                       const Framing& framing, const Cursor& cursor, std::uint8_t* output) {
  if (framing.trivial_augment) {
    plain_.reshape(framing.image.h, framing.image.w, framing.image.c);
  }
  std::uint8_t* canvas = framing.trivial_augment ? plain_.pixels.data() : output;
  const auto choose = [&](const Shape& stored) {
    return frame_for(framing, stored, cursor, sample);
  };
  const Frame frame = blaming(split, sample, [&] {
    const Shape& shape = split.header().image;
    return split.is_plain()
               ? draw_frame(ImageView::of(bytes.data(), shape), choose(shape), framing, canvas)
               : draw_file(bytes, framing, choose, canvas);
  });
  if (framing.trivial_augment) {
    const kernels::Random random(cursor.seed, kernels::Purpose::trivial, cursor.epoch);
    const std::uint64_t first = sample * kernels::kDrawsPerSample;
    const int sign = 2 * random.below(first + 2, 2) - 1;
    apply_effect(static_cast<Effect>(random.below(first, kEffects)),
                 sign * random.below(first + 1, kStrongest + 1), plain_, output);
  }
  return frame;
}

void Renderer::render(ByteSpan file, const Framing& framing, bool apply_exif,
                      std::uint8_t* output) {
  const auto centre = [&](const Shape& stored) { return centre_frame(framing, stored); };
  const int orientation = apply_exif ? exif_orientation(file) : 1;
  if (orientation == 1) {
    draw_file(file, framing, centre, output);
    return;
  }
  const ImageView view = decode_image(file, decoded_);
  const Image turned = upright(copy_of(view, view.shape.c), orientation);
  draw_frame(turned.view(), centre(turned.shape), framing, output);
}

Frame Renderer::draw_frame(const ImageView& view, const Frame& frame, const Framing& framing,
                           std::uint8_t* output) {
  draw(view.crop(frame.reach), within(frame.reach, frame.region), framing, output);
  return frame;
}

void Renderer::draw(const ImageView& view, const Region& region, const Framing& framing,
                    std::uint8_t* output) {
  const Shape& image = framing.image;
  if (view.shape.c == image.c) {
    resizer_.resize(view, region, image.h, image.w, output, framing.interpolation);
    return;
  }
  converted_.reshape(image.h, image.w, view.shape.c);
  resizer_.resize(view, region, image.h, image.w, converted_.pixels.data(), framing.interpolation);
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
