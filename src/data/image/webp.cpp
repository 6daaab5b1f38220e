#include <webp/decode.h>

#include "data/image/decoders.h"

namespace convoy {

void decode_webp(ByteSpan file, Image& image) {
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(file.data(), file.size(), &features) != VP8_STATUS_OK) {
    throw Damage("its WebP header is damaged");
  }
  if (features.has_animation != 0) {
    throw Damage("it is an animation");
  }
  image.reshape(features.height, features.width, 3);
  if (WebPDecodeRGBInto(file.data(), file.size(), image.pixels.data(), image.pixels.size(),
                        3 * features.width) == nullptr) {
    throw Damage("it is cut short or corrupt");
  }
}

}  // namespace convoy
