// Stands for the TCP world in a build that lacks its libraries.
#include "comm/agreement.h"

namespace convoy {

std::unique_ptr<World> tcp_world(const Meeting& /*meeting*/, int /*rank*/, int size,
                                 double /*timeout*/) {
  throw SharedError(
      kExitBadInput,
      fmt::format("this launch offers no PMIx, so its {} ranks need Gloo and libsodium, and this "
                  "Convoy was built without them; start one rank a GPU with srun --mpi=pmix or "
                  "mpirun, or build again with both (GLOO_ROOT and SODIUM_ROOT say where they are)",
                  size));
}

}  // namespace convoy
