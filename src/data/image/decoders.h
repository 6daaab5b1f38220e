// The decoders behind decode_image().
#pragma once

#include "base/error.h"
#include "data/image/image.h"

namespace convoy {

void decode_png(ByteSpan file, Image& image);
void decode_webp(ByteSpan file, Image& image);
void decode_tiff(ByteSpan file, Image& image);
void decode_bmp_or_gif(ByteSpan file, Image& image);
ImageView decode_pnm(ByteSpan file, Image& buffer);

// Keeps the first `channels` of each pixel.
void drop_channels(Image& image, int channels);

// For a file whose library this build lacks. It is no Damage: skipping such files would be wrong.
[[noreturn]] inline void lacks_library(const char* format, const char* library) {
  throw InputError(
      "this Convoy was built without {}, and so cannot read {}; install it and build "
      "again, or convert the files",
      library, format);
}

}  // namespace convoy
