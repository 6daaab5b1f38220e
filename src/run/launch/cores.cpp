#include "run/launch/cores.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "base/agreement.h"
#include "base/cgroup.h"
#include "base/shape.h"
#include "base/text.h"

namespace convoy {
namespace {

std::string first_line(const std::string& path, const std::string& fallback) {
  std::ifstream file(path);
  std::string line;
  return std::getline(file, line) && !line.empty() ? line : fallback;
}

std::vector<int> allowed_cpus() {
  constexpr int kMostCpus = 8192;
  std::vector<cpu_set_t> mask(kMostCpus / CPU_SETSIZE);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  ::sched_getaffinity(0, bytes, mask.data());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, bytes, mask.data())) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

// The machine, then the cores, separated by spaces. Hyper-threads share the units that
// convolutions saturate, so siblings count once.
std::string describe_claim() {
  std::set<std::string> cores;
  for (const int cpu : allowed_cpus()) {
    cores.insert(
        first_line(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu),
                   std::to_string(cpu)));
  }
  std::string text = first_line("/proc/sys/kernel/random/boot_id", host_name());
  for (const std::string& core : cores) {
    text += " " + core;
  }
  return text;
}

}  // namespace

int share_of_cores(std::span<const CoreClaim> by_rank, int rank) {
  const CoreClaim& own = by_rank[rank];
  std::map<std::string, int> claimants;
  for (const CoreClaim& claim : by_rank) {
    for (const std::string& core : claim.cores) {
      claimants[core] += claim.machine == own.machine ? 1 : 0;
    }
  }
  double share = 1e-6;  // so that three thirds make one
  for (const std::string& core : own.cores) {
    share += 1.0 / claimants[core];
  }
  return std::max(static_cast<int>(share), 1);
}

int default_threads(World& world) {
  std::vector<CoreClaim> claims;
  for (const std::string& text : world.gather(describe_claim())) {
    const std::vector<std::string> words = split(text, " ");
    claims.push_back({words.front(), {words.begin() + 1, words.end()}});
  }
  const int share = share_of_cores(claims, world.rank());
  const std::optional<CpuQuota> quota = cpu_quota();
  const std::string cgroup = quota ? claims[world.rank()].machine + " " + quota->cgroup : "";
  const auto mates = static_cast<int>(std::ranges::count(world.gather(cgroup), cgroup));
  return quota ? std::clamp(quota->cores / mates, 1, share) : share;
}

int count_cpus() {
  const auto allowed = static_cast<int>(allowed_cpus().size());
  return std::max(std::min(allowed, cpu_quota().value_or(CpuQuota{allowed}).cores), 1);
}

std::string describe_affinity() {
  const std::vector<int> cpus = allowed_cpus();
  std::string text;
  for (std::size_t i = 0; i < cpus.size(); ++i) {
    if (i == 0 || cpus[i - 1] + 1 != cpus[i]) {
      text += fmt::format("{}{}", i == 0 ? "" : ",", cpus[i]);
    } else if (i + 1 == cpus.size() || cpus[i] + 1 != cpus[i + 1]) {
      text += fmt::format("-{}", cpus[i]);
    }
  }
  return text;
}

}  // namespace convoy
