#include "data/shards/renderer.h"

#include <algorithm>

#include "base/error.h"
#include "data/image/codec.h"
#include "data/image/jpeg.h"

namespace convoy {
namespace {

// Decoding at a reduced scale filters differently, so at least half of the shrinking is left to the
// resizer, which hides that.
int shrink_for(const Region& region, const Box& place) {
  const double spare = std::min(region.height / place.height, region.width / place.width) / 2;
  return spare >= 8 ? 8 : spare >= 4 ? 4 : spare >= 2 ? 2 : 1;
}

Region shrunk(const Region& region, int by) {
  return {region.top / by, region.left / by, region.height / by, region.width / by};
}

// Within a shrunken image of that height and width.
Box shrunk(const Box& box, int by, int height, int width) {
  const Region region{1.0 * box.top, 1.0 * box.left, 1.0 * box.height, 1.0 * box.width};
  return box_around(shrunk(region, by), 0, height, width);
}

Region within(const Box& box, const Region& region) {
  return {region.top - box.top, region.left - box.left, region.height, region.width};
}

// All else was done to the files as they were packed.
Viewing viewing_of_stored_files(const Split& split) {
  const Viewing& viewing = split.header().pixels.viewing;
  return {viewing.upright, Alpha::drop, {}, viewing.high_bytes};
}

ImageView view_of_plain(const Split& split, ByteSpan bytes) {
  return ImageView::of(bytes.data(), split.header().image, split.header().pixels.stored);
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
Frame Renderer::draw_file(ByteSpan file, const Viewing& viewing, const Transform& transform,
                          Choose choose, std::uint8_t* output) {
  if (image_format(file) != ImageFormat::jpeg) {
    const ImageView view = decode_image(file, viewing, decoded_).view;
    return draw_frame(view, choose(view.shape), transform, output);
  }
  JpegDecoder jpeg(file);
  const Shape stored = jpeg.shape();
  const int orientation = viewing.upright ? exif_orientation(file) : 1;
  const Frame frame = choose(orientation >= 5 ? Shape{1, stored.w, stored.h, stored.c} : stored);
  const int shrink = shrink_for(frame.region, frame.place);
  if (orientation != 1) {
    const Box all{0, 0, ceil_div(stored.h, shrink), ceil_div(stored.w, shrink)};
    const Image turned = upright(jpeg.decode(all, shrink, decoded_), orientation);
    const Box box = shrunk(frame.reach, shrink, turned.shape.h, turned.shape.w);
    draw(turned.view().crop(box), within(box, shrunk(frame.region, shrink)), frame.place, transform,
         output);
    return frame;
  }
  const Box box =
      shrunk(frame.reach, shrink, ceil_div(stored.h, shrink), ceil_div(stored.w, shrink));
  draw(jpeg.decode(box, shrink, decoded_), within(box, shrunk(frame.region, shrink)), frame.place,
       transform, output);
  return frame;
}

Frame Renderer::render(const Split& split, std::int64_t sample, ByteSpan bytes,
                       const Transform& transform, const Showing& showing, std::uint8_t* output) {
  Transform unturned = transform;
  std::uint8_t* canvas = output;
  if (transform.augmentation.retouches()) {
    Image& image =
        retoucher_.begin(transform.augmentation, showing, transform.image, transform.output());
    unturned.image = image.shape;
    canvas = image.pixels.data();
  }
  const auto choose = [&](const Shape& stored) { return frame_for(unturned, stored, showing); };
  const Frame frame = blaming(split, sample, [&] {
    const Shape& shape = split.header().image;
    return split.is_plain()
               ? draw_frame(view_of_plain(split, bytes), choose(shape), unturned, canvas)
               : draw_file(bytes, viewing_of_stored_files(split), unturned, choose, canvas);
  });
  if (canvas != output) {
    retoucher_.finish(output);
  }
  return frame;
}

void Renderer::render(ByteSpan file, const Transform& transform, const PixelFormat& format,
                      std::uint8_t* output) {
  if (image_format(file) != ImageFormat::jpeg || !format.viewing.bands.empty() ||
      format.range != ValueRange() || transform.output() != DType::u8) {
    render(decode_image(file, format.viewing, decoded_).view, transform, format, output);
    return;
  }
  const auto centre = [&](const Shape& stored) { return frame_for(transform, stored); };
  draw_file(file, format.viewing, transform, centre, output);
}

void Renderer::render(const ImageView& view, Transform transform, const PixelFormat& format,
                      std::uint8_t* output) {
  const Image shown = converted(view, format.range_for(view), transform.output());
  transform.stored = shown.type;
  transform.range = {};
  draw_frame(shown.view(), frame_for(transform, view.shape), transform, output);
}

Frame Renderer::draw_frame(const ImageView& view, const Frame& frame, const Transform& transform,
                           std::uint8_t* output) {
  draw(view.crop(frame.reach), within(frame.reach, frame.region), frame.place, transform, output);
  return frame;
}

void Renderer::draw(ImageView view, const Region& region, const Box& place,
                    const Transform& transform, std::uint8_t* output) {
  const Shape& image = transform.image;
  if (view.type != DType::u8 || transform.output() != DType::u8) {
    // Among deeper images, those of 8 bits keep their own files and range.
    const ValueRange range =
        view.type == transform.stored ? transform.range : natural_range(view.type);
    floats_.reshape(view.shape.h, view.shape.w, view.shape.c, transform.output());
    convert_pixels(view, range, floats_.type, {}, floats_.pixels.data());
    view = floats_.view();
  }
  if (place.height == image.h && place.width == image.w) {
    resize(view, region, image, transform.interpolation, output);
    return;
  }
  unpadded_.reshape(place.height, place.width, image.c, view.type);
  resize(view, region, unpadded_.shape, transform.interpolation, unpadded_.pixels.data());
  std::fill_n(output, transform.bytes(), 0);
  const ImageView inner = unpadded_.view();
  for (int y = 0; y < place.height; ++y) {
    std::copy_n(inner.at(y), inner.stride,
                output + image.index(0, place.top + y, place.left) * size_of(view.type));
  }
}

void Renderer::resize(const ImageView& view, const Region& region, const Shape& image,
                      Interpolation interpolation, std::uint8_t* output) {
  if (view.shape.c == image.c) {
    resizer_.resize(view, region, image.h, image.w, output, interpolation);
    return;
  }
  converted_.reshape(image.h, image.w, view.shape.c, view.type);
  resizer_.resize(view, region, image.h, image.w, converted_.pixels.data(), interpolation);
  copy_pixels(converted_.view(), image.c, output);
}

ImageView Renderer::whole(const Split& split, std::int64_t sample, ByteSpan bytes) {
  if (split.is_plain()) {
    return view_of_plain(split, bytes);
  }
  return blaming(split, sample, [&] {
    const ImageView view = decode_image(bytes, viewing_of_stored_files(split), decoded_).view;
    converted_.reshape(view.shape.h, view.shape.w, split.header().image.c, view.type);
    copy_pixels(view, converted_.shape.c, converted_.pixels.data());
    return converted_.view();
  });
}

}  // namespace convoy
