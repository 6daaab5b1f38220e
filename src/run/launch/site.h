// What the ranks have been given to run on, and what in it will slow the job or lose its files.
#pragma once

#include <span>

#include "base/environment.h"
#include "base/world.h"

namespace convoy {

struct Placement {
  std::string host;
  std::string gpu;  // its PCI address; empty on the CPU
  std::string gpu_name;
  int visible_gpus = 0;   // to CUDA
  int openable_gpus = 0;  // device files, which cgroups may hide
  std::string cpus;       // the affinity mask, as in 0-9,20
  int cores = 1;          // this rank's share of them
  std::uint64_t shared_memory = 0;
  bool idle_fabric = false;  // an InfiniBand or RoCE adapter that the verbs library cannot use
  std::string gpu_uuid;
  std::string fabric_without_plugin;  // Slingshot or EFA, if NCCL has no plugin for it
  int allowed_cpus = 0;
  int granted_cpus = 0;  // by Slurm, to this task
  std::string gpu_cpus;  // those near its GPU, if it may use none of them
};

// Fills in what the host can tell, and gathers all ranks' placements.
std::vector<Placement> gather_placements(World& world, Placement own);

// Throws if only some ranks have a GPU, or if two have the same one and may not share it.
void check_placements(std::span<const Placement> by_rank, bool may_share);

// Whether some rank cannot open the GPUs of the others on its host. NCCL's peer access fails then.
bool mates_are_hidden(std::span<const Placement> by_rank);

// A line for each rank.
std::string describe_placements(std::span<const Placement> by_rank);

// `loader_cores` is how many a rank needs to keep its device fed.
std::vector<std::string> site_warnings(std::span<const Placement> by_rank, int loader_cores,
                                       const Environment& environment);

}  // namespace convoy
