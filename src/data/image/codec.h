// Image files in memory. Decoding gives grey or RGB as Pillow would, without alpha, and throws
// Damage with the reason if it cannot.
#pragma once

#include <string>
#include <string_view>

#include "data/image/image.h"

namespace convoy {

enum class ImageFormat : std::uint8_t { unknown, jpeg, png, webp, tiff, bmp, gif, pnm };

// From the first 32 bytes.
ImageFormat image_format(ByteSpan file);
bool has_image_extension(std::string_view name);
bool looks_like_web_page(ByteSpan file);

// The result lies in `buffer`, or in `file` where that holds plain pixels.
ImageView decode_image(ByteSpan file, Image& buffer);

// From 1, which is upright and the default, to 8. Decoding applies only a TIFF's, as Pillow does.
int exif_orientation(ByteSpan file);

Bytes encode_png(const ImageView& image);
Bytes encode_jpeg(const ImageView& image, int quality);
// What precedes plain grey or RGB pixels to make a PGM or PPM file of them.
std::string pnm_header(const Shape& shape);

}  // namespace convoy
