// Stands for the TCP world in a build that lacks its libraries.
#include "run/comm/tcp/gloo_world.h"

namespace convoy {

Connection connect_by_tcp(const RendezvousConfig& /*rendezvous*/, int /*rank*/, int size,
                          double /*timeout*/, Logger& /*logger*/) {
  throw SharedError(
      kExitBadInput,
      fmt::format("this launch offers no PMIx, so its {} ranks need Gloo and libsodium, and this "
                  "Convoy was built without them; start one rank a GPU with srun --mpi=pmix or "
                  "mpirun, or build again with both (GLOO_ROOT and SODIUM_ROOT say where they are)",
                  size));
}

}  // namespace convoy
