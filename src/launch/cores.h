// How many compute threads a rank should run, given who else uses its cores.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "comm/world.h"

namespace convoy {

struct CoreClaim {
  std::string machine;             // the same for containers that share a kernel
  std::vector<std::string> cores;  // physical cores in the affinity mask
};

// A core that several ranks claim counts for a fraction each. At least 1.
int share_of_cores(std::span<const CoreClaim> by_rank, int rank);

// This rank's share, capped by a container's CPU quota. All ranks call it together.
int default_threads(World& world);

// The make and model of this host's processor.
std::string processor_name();

}  // namespace convoy
