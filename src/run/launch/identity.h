// Who this process is within its job, as its launcher tells it.
#pragma once

#include <cstdint>

#include "base/environment.h"
#include "run/comm/rendezvous_config.h"

namespace convoy {

inline constexpr int kTorchPort = 29500;

// What a launcher's variables describe.
enum class Scope : std::uint8_t {
  process,    // which is one rank
  task,       // which may have several GPUs to itself
  container,  // and so every command in it, whether or not its peers run the same
};

struct Identity {
  std::string launcher = "none";  // as --launcher names it
  int rank = 0;  // negative in a pod that takes no part, such as a parameter server
  int size = 1;
  std::optional<int> local_rank = 0;  // some launchers do not say
  RendezvousConfig rendezvous;        // as far as the launcher gives one
  Scope scope = Scope::task;
  bool uses_mpi = false;  // where the launcher is not this MPI's, MPI_Init aborts or finds no peers
};

// Whether srun offers PMIx to the job's owner, while this process seems to be another user, as it
// does with --container-remap-root. MPI_Init would abort.
bool pmix_refuses_user(const Environment& environment);

// Whether RANK and WORLD_SIZE only repeat a batch script's Slurm variables, as enroot's PyTorch
// hook makes them do, so that no peers will come. `has_own_ranks` is whether --nproc was given.
bool echoes_batch_script(const Identity& identity, const Environment& environment,
                         bool has_own_ranks);

// Ports below the kernel's own range, the same for the same job.
std::vector<int> ports_for(const std::string& job);

// Sets host and port from HOST, HOST:PORT or [IPv6]:PORT. `source` is for messages.
void set_address(RendezvousConfig& rendezvous, const std::string& address,
                 const std::string& source);

// node3, of node[3-5,9],other.
std::string first_host(const std::string& node_list);

}  // namespace convoy
