#include "run/launch/local_ranks.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "base/text.h"

namespace convoy {
namespace {

RendezvousConfig private_rendezvous() {
  std::random_device random;
  RendezvousConfig rendezvous{
      .job = fmt::format("{} {}", ::getpid(), random()),
      .secret = fmt::format("{} {} {} {}", random(), random(), random(), random())};
  rendezvous.ports = ports_for(rendezvous.job);
  return rendezvous;
}

}  // namespace

int gpus_of_task(const Environment& environment) {
  // An salloc shell has the job's variables, but is on a host without its GPUs.
  const std::optional<int> on_node = environment.integer("SLURM_GPUS_ON_NODE");
  if (!on_node) {
    return 1;
  }
  // sbatch and salloc set the second variable. srun sets the first, unless a node has one task.
  const std::string binding = environment.text("SLURMD_TRES_BIND");
  const std::string asked = binding.find("per_task:") != std::string::npos
                                ? binding
                                : environment.text("SLURM_GPUS_PER_TASK");
  if (const std::optional<int> gpus = parse_number<int>(asked.substr(asked.rfind(':') + 1))) {
    return std::max(std::min(*gpus, *on_node), 1);
  }
  const std::optional<int> tasks = environment.integer("SLURM_STEP_NUM_TASKS");
  return tasks && tasks == environment.integer("SLURM_STEP_NUM_NODES") ? std::max(*on_node, 1) : 1;
}

std::vector<Identity> local_ranks(const Identity& parent, int count) {
  std::vector<Identity> ranks(
      count, {.launcher = "nproc",
              .size = parent.size * count,
              .rendezvous = parent.size == 1 ? private_rendezvous() : parent.rendezvous});
  for (int i = 0; i < count; ++i) {
    ranks[i].rank = parent.rank * count + i;
    ranks[i].local_rank =
        parent.local_rank ? std::optional(*parent.local_rank * count + i) : std::nullopt;
  }
  return ranks;
}

}  // namespace convoy
