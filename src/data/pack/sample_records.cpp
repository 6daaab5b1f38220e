#include "data/pack/sample_records.h"

#include "data/image/codec.h"

namespace convoy {

std::int64_t SampleRecords::size_of(const Spooled::Facts& sample) const {
  if (plain_) {
    return static_cast<std::int64_t>(header_.image_bytes());
  }
  return sample.file.size > 0 ? sample.file.size
                              : std::ssize(pnm_header(sample.shape)) + sample.pixels.size;
}

Image SampleRecords::pixels_of(const Spooled::Facts& sample) const {
  Image image{sample.shape, Bytes(sample.pixels.size), sample.type};
  spool_.get(sample.pixels, image.pixels);
  const PixelFormat& format = header_.pixels;
  if (sample.type == format.stored) {
    return image;
  }
  if (sample.type == DType::u8) {
    return converted(image.view(), {}, format.stored, format.range);
  }
  return converted(image.view(), format.stored == DType::u8 ? format.range : ValueRange(),
                   format.stored);
}

void SampleRecords::read(const Spooled::Facts& sample, Bytes& bytes) const {
  if (!plain_ && sample.file.size > 0) {
    bytes.resize(sample.file.size);
    spool_.get(sample.file, bytes);
    return;
  }
  Image image = pixels_of(sample);
  if (plain_) {
    const int channels = header_.image.c;
    bytes = image.shape.c == channels ? std::move(image.pixels)
                                      : copy_of(image.view(), channels).pixels;
  } else if (options_.store == Store::jpeg) {
    bytes = encode_jpeg(image.view(), options_.quality);
  } else if (image.type == DType::u8 && is_grey_or_rgb(image.shape.c)) {
    const std::string header = pnm_header(image.shape);
    bytes.assign(header.begin(), header.end());
    bytes.insert(bytes.end(), image.pixels.begin(), image.pixels.end());
  } else {
    bytes = encode_tiff(image.view());
  }
}

PixelMoments SampleRecords::moments_of(const Spooled& sample) const {
  const Image image = pixels_of(sample.facts);
  return PixelMoments(image.type == DType::u8
                          ? image.view()
                          : converted(image.view(), header_.pixels.range, DType::f32).view());
}

}  // namespace convoy
