#include "data/image/decoders.h"

void convoy::decode_bmp_or_gif(ByteSpan /*file*/, Image& /*image*/) {
  lacks_library("BMP and GIF images", "stb");
}
