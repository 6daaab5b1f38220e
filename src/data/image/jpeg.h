// Decodes a JPEG, or just a part of it.
#pragma once

// clang-format off
#include <cstdio>  // jpeglib.h needs it first
#include <jpeglib.h>
// clang-format on

#include "data/image/image.h"

namespace convoy {

class JpegDecoder {
 public:
  // Reads the header.
  explicit JpegDecoder(ByteSpan file);
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder();

  Shape shape() const;

  // Call one of these, once. `shrink` is 1, 2, 4 or 8, and `box` is in the shrunken image, whose
  // sides are rounded up.
  ImageView decode(const Box& box, int shrink, Image& buffer);
  ImageView decode_all(Image& buffer);

 private:
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  jpeg_decompress_struct state_{};
};

}  // namespace convoy
