#include "launch/bootstrap.h"

#include "base/error.h"

namespace convoy {

std::unique_ptr<World> join_world(const Identity& identity) {
  if (identity.size == 1) {
    return solo_world();
  }
  if (identity.launcher == Launcher::srun_without_pmix) {
    throw InputError(
        "srun started {} tasks without PMIx, so MPI cannot join them; add --mpi=pmix to srun "
        "(`srun --mpi=list` shows whether this cluster has it), or use mpirun inside the job",
        identity.size);
  }
  std::unique_ptr<World> world = mpi_world();
  if (world->size() != identity.size) {
    throw InputError(
        "the launcher started {} ranks but MPI sees {}; build Convoy against the MPI that this "
        "launcher belongs to, with PMIx support for srun",
        identity.size, world->size());
  }
  return world;
}

}  // namespace convoy
