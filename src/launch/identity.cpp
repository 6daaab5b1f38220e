#include "launch/identity.h"

#include "base/error.h"

namespace convoy {
namespace {

Identity read_family(const Environment& environment, Launcher launcher, const char* rank_name,
                     const char* size_name, const char* local_rank_name) {
  const auto require = [&](const char* name) {
    const std::optional<int> value = environment.integer(name);
    if (!value) {
      throw InputError("{} is set but {} is not; pass all of the launcher's variables on to convoy",
                       size_name, name);
    }
    return *value;
  };
  const Identity identity{launcher, require(rank_name), require(size_name),
                          require(local_rank_name)};
  if (identity.local_rank < 0 || identity.local_rank > identity.rank ||
      identity.rank >= identity.size) {
    throw InputError("{}={}, {}={} and {}={} contradict each other; leave them to the launcher",
                     rank_name, identity.rank, size_name, identity.size, local_rank_name,
                     identity.local_rank);
  }
  return identity;
}

}  // namespace

Identity identify(const Environment& environment) {
  // Inside a Slurm job, mpirun's ranks inherit the Slurm variables of the daemon that started them.
  if (environment.has("OMPI_COMM_WORLD_SIZE")) {
    return read_family(environment, Launcher::mpirun, "OMPI_COMM_WORLD_RANK",
                       "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK");
  }
  // A batch script has SLURM_NTASKS too, but no peers: only a step's variables count.
  if (environment.has("SLURM_STEP_NUM_TASKS")) {
    const Launcher launcher =
        environment.has("PMIX_RANK") ? Launcher::srun : Launcher::srun_without_pmix;
    return read_family(environment, launcher, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS",
                       "SLURM_LOCALID");
  }
  return {};
}

}  // namespace convoy
