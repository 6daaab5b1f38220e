// What a build without oneDNN has in the CPU back end's place.
#include "base/agreement.h"
#include "compiler/backend/cpu/cpu_backend.h"

namespace convoy {

std::unique_ptr<Backend> make_cpu_backend(World& /*world*/, int /*threads*/) {
  throw SharedError(kExitBadInput,
                    "this Convoy was built without the CPU back end; run it on a GPU, or build it "
                    "with -DCONVOY_ONEDNN=ON");
}

}  // namespace convoy
