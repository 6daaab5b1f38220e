#include "run/launch/bootstrap.h"

#include <algorithm>

#include "base/agreement.h"
#include "run/comm/tcp/tcp_world.h"

namespace convoy {
namespace {

Connection join_by_mpi(const Identity& identity, Logger& logger) {
  Connection connection = connect_by_mpi(logger);
  if (connection.world->size() != identity.size) {
    throw SharedError(
        kExitBadInput,
        fmt::format("the launcher started {} ranks but MPI sees {}; add --mpi=none to srun, or "
                    "build Convoy against the MPI that this launcher belongs to",
                    identity.size, connection.world->size()));
  }
  return connection;
}

}  // namespace

Connection join_world(const Identity& identity, const Environment& environment, double timeout,
                      Logger& logger) {
  if (identity.size == 1) {
    return {solo_world(logger)};
  }
  if (identity.uses_mpi) {
    return join_by_mpi(identity, logger);
  }
  RendezvousConfig rendezvous = identity.rendezvous;
  if (rendezvous.ports.empty()) {
    throw InputError(
        "the launcher does not say where rank 0 of {} is; set MASTER_ADDR, or add "
        "--rendezvous HOST:PORT",
        identity.size);
  }
  if (identity.rank == 0 && identity.launcher == "srun" && pmix_refuses_user(environment)) {
    logger.info(
        "PMIx refuses a user who is remapped, as by --container-remap-root, so the ranks "
        "meet over TCP, as with --mpi=none");
  }
  const std::string node = environment.text("SLURMD_NODENAME");
  rendezvous.own_host = node.empty() ? host_name() : node;
  rendezvous.secret += environment.text("CONVOY_TOKEN");
  if (!rendezvous.host.empty()) {
    rendezvous.interfaces = environment.text("NCCL_SOCKET_IFNAME");
  }
  return connect_by_tcp(rendezvous, identity.rank, identity.size, timeout, logger);
}

int local_rank_in(const World& world, const Identity& identity) {
  const std::span mates = world.nodes().mates_of(world.rank());
  return identity.local_rank.value_or(std::ranges::find(mates, world.rank()) - mates.begin());
}

std::optional<std::string> idle_tasks(const Identity& identity, const Environment& environment) {
  const int tasks = environment.integer("SLURM_NTASKS").value_or(1);
  if (identity.size > 1 || tasks <= 1) {
    return std::nullopt;
  }
  return fmt::format("this Slurm job has {} tasks, and {} of them are idle; put srun before convoy",
                     tasks, tasks - 1);
}

}  // namespace convoy
