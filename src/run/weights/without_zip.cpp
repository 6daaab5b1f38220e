#include "base/error.h"
#include "run/weights/zip.h"

namespace convoy {

std::map<std::string, Bytes> unzip(ByteSpan /*file*/, std::size_t /*most_bytes*/) {
  throw InputError(
      "this Convoy was built without libarchive, and so cannot read what torch.save writes; "
      "install it and build again, or give a safetensors file");
}

}  // namespace convoy
