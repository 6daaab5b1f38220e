// How many compute threads a rank should run, given who else uses its cores.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/world.h"

namespace convoy {

struct CoreClaim {
  std::string machine;             // the same for containers that share a kernel
  std::vector<std::string> cores;  // physical cores in the affinity mask
};

// A core that several ranks claim counts for a fraction each. At least 1.
int share_of_cores(std::span<const CoreClaim> by_rank, int rank);

// This rank's share, capped by its share of its cgroup's CPU quota. All ranks call it together.
int default_threads(World& world);

int count_cpus();
// The CPUs that this process may run on, as in 0-9,20.
std::string describe_affinity();

}  // namespace convoy
