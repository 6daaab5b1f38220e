#include "data/image/decoders.h"

void convoy::decode_webp(ByteSpan /*file*/, Image& /*image*/) {
  lacks_library("WebP images", "libwebp");
}
