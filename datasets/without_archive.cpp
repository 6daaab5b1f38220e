#include "base/error.h"
#include "datasets/archive.h"

namespace convoy {

std::vector<Member> read_archive(const Blob& archive, const ImportOptions& /*options*/) {
  throw InputError(
      "this Convoy was built without libarchive, and so cannot read {}; install it and "
      "build again, or unpack the archive",
      archive.name());
}

}  // namespace convoy
