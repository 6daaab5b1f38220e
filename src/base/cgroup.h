// The limits that Slurm or a container puts on this process, under cgroups v1 or v2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/storage.h"

namespace convoy {

struct CpuQuota {
  int cores = 0;
  std::string cgroup;  // the same for the processes of one machine that share it
};

// The tightest, if there is one. `root` stands for /.
std::optional<CpuQuota> cpu_quota(const Path& root = "/");
// In bytes: the tightest, or else the machine's memory.
std::uint64_t memory_limit();

}  // namespace convoy
