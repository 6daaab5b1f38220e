#include "base/cgroup.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/text.h"

namespace convoy {
namespace {

// This process's folder under a controller, and those above it. In a container only the top one may
// exist.
std::vector<Path> cgroup_folders(const Path& root, const std::string& controller) {
  std::vector<Path> folders;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {  // 4:cpu,cpuacct:/path, or 0::/path
    line.erase(0, line.find(':') + 1);
    const std::string names = line.substr(0, line.find(':'));
    if (names.empty() || std::ranges::count(split(names, ","), controller) > 0) {
      folders.push_back(root / "sys/fs/cgroup" / (names.empty() ? "" : controller));
      for (const std::string& part : split(line.substr(line.find(':') + 1), "/")) {
        folders.push_back(folders.back() / part);
      }
    }
  }
  return folders;
}

}  // namespace

std::optional<CpuQuota> cpu_quota(const Path& root) {
  std::optional<CpuQuota> tightest;
  for (const Path& folder : cgroup_folders(root, "cpu")) {
    std::int64_t quota = 0;  // "max" and -1 are none
    std::int64_t period = 0;
    std::ifstream(folder / "cpu.max") >> quota >> period;
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
    if (struct stat facts{}; quota > 0 && period > 0 && ::stat(folder.c_str(), &facts) == 0) {
      const auto cores = static_cast<int>((quota + period - 1) / period);
      if (!tightest || cores < tightest->cores) {
        tightest = {cores, std::to_string(facts.st_ino)};
      }
    }
  }
  return tightest;
}

std::uint64_t memory_limit() {
  auto least = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  for (const Path& folder : cgroup_folders("/", "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (std::uint64_t bytes = 0; std::ifstream(folder / name) >> bytes) {
        least = std::min(least, bytes);
      }
    }
  }
  return least;
}

}  // namespace convoy
