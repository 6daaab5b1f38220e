// Stands for the TCP world in a build that lacks its library.
#include "run/comm/tcp/tcp_world.h"

namespace convoy {

Connection connect_by_tcp(const RendezvousConfig& /*rendezvous*/, int /*rank*/, int size,
                          double /*timeout*/, Logger& /*logger*/) {
  throw SharedError(
      kExitBadInput,
      fmt::format("this launch offers no PMIx, so its {} ranks need libsodium to meet, and this "
                  "Convoy was built without it; start one rank a GPU with srun --mpi=pmix or "
                  "mpirun, or build again with it (SODIUM_ROOT says where it is)",
                  size));
}

}  // namespace convoy
