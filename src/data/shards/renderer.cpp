#include "data/shards/renderer.h"

#include <algorithm>

#include "base/error.h"
#include "data/image/codec.h"
#include "data/image/effects.h"
#include "data/image/jpeg.h"
#include "kernels/common/sampling.h"

namespace convoy {
namespace {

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

template <class Choose>
Frame Renderer::draw_file(ByteSpan file, const Transform& transform, Choose choose,
                          std::uint8_t* output) {
  if (image_format(file) != ImageFormat::jpeg) {
    const ImageView view = decode_image(file, decoded_);
    return draw_frame(view, choose(view.shape), transform, output);
  }
  JpegDecoder jpeg(file);
  const Shape stored = jpeg.shape();
  const Frame frame = choose(stored);
  const int shrink = shrink_for(frame.region, transform.image);
  const Box& reach = frame.reach;
  const Box box = box_around(
      shrunk({1.0 * reach.top, 1.0 * reach.left, 1.0 * reach.height, 1.0 * reach.width}, shrink), 0,
      ceil_div(stored.h, shrink), ceil_div(stored.w, shrink));
  draw(jpeg.decode(box, shrink, decoded_), within(box, shrunk(frame.region, shrink)), transform,
       output);
  return frame;
}

Frame Renderer::render(const Split& split, std::int64_t sample, ByteSpan bytes,
                       const Transform& transform, const Cursor& cursor, std::uint8_t* output) {
  if (transform.trivial_augment) {
    plain_.reshape(transform.image.h, transform.image.w, transform.image.c);
  }
  std::uint8_t* canvas = transform.trivial_augment ? plain_.pixels.data() : output;
  const auto choose = [&](const Shape& stored) {
    return frame_for(transform, stored, cursor, sample);
  };
  const Frame frame = blaming(split, sample, [&] {
    const Shape& shape = split.header().image;
    return split.is_plain()
               ? draw_frame(ImageView::of(bytes.data(), shape), choose(shape), transform, canvas)
               : draw_file(bytes, transform, choose, canvas);
  });
  if (transform.trivial_augment) {
    const kernels::Random random(cursor.seed, kernels::Purpose::trivial, cursor.epoch);
    const std::uint64_t first = sample * kernels::kDrawsPerSample;
    const int sign = 2 * random.below(first + 2, 2) - 1;
    apply_effect(static_cast<Effect>(random.below(first, kEffects)),
                 sign * random.below(first + 1, kStrongest + 1), plain_, output);
  }
  return frame;
}

void Renderer::render(ByteSpan file, const Transform& transform, bool apply_exif,
                      std::uint8_t* output) {
  const auto centre = [&](const Shape& stored) { return frame_for(transform, stored, {}, 0); };
  const int orientation = apply_exif ? exif_orientation(file) : 1;
  if (orientation == 1) {
    draw_file(file, transform, centre, output);
    return;
  }
  const ImageView view = decode_image(file, decoded_);
  const Image turned = upright(copy_of(view, view.shape.c), orientation);
  draw_frame(turned.view(), centre(turned.shape), transform, output);
}

Frame Renderer::draw_frame(const ImageView& view, const Frame& frame, const Transform& transform,
                           std::uint8_t* output) {
  draw(view.crop(frame.reach), within(frame.reach, frame.region), transform, output);
  return frame;
}

void Renderer::draw(const ImageView& view, const Region& region, const Transform& transform,
                    std::uint8_t* output) {
  const Shape& image = transform.image;
  if (view.shape.c == image.c) {
    resizer_.resize(view, region, image.h, image.w, output, transform.interpolation);
    return;
  }
  converted_.reshape(image.h, image.w, view.shape.c);
  resizer_.resize(view, region, image.h, image.w, converted_.pixels.data(),
                  transform.interpolation);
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
