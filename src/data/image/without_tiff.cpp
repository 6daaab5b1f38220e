#include "data/image/decoders.h"

void convoy::decode_tiff(ByteSpan /*file*/, Image& /*image*/) {
  lacks_library("TIFF images", "libtiff");
}
