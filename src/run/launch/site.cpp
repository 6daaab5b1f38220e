#include "run/launch/site.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/agreement.h"
#include "base/text.h"
#include "run/launch/cores.h"
#include "run/launch/host_facts.h"

namespace convoy {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Placement, host, gpu, gpu_name, visible_gpus, openable_gpus,
                                   cpus, cores, shared_memory, idle_fabric, gpu_uuid,
                                   fabric_without_plugin, allowed_cpus, granted_cpus, gpu_cpus)

namespace {

constexpr std::uint64_t kEnoughSharedMemory = std::uint64_t{256} << 20;

// Of a list such as 0-9,20.
std::set<int> cpus_in(const std::string& list) {
  std::set<int> cpus;
  for (const std::string& range : split(list, ",")) {
    const int last = parse_number<int>(range.substr(range.find('-') + 1)).value_or(-1);
    for (int cpu = parse_number<int>(range.substr(0, range.find('-'))).value_or(0); cpu <= last;
         ++cpu) {
      cpus.insert(cpu);
    }
  }
  return cpus;
}

int gpus_in_use(std::span<const Placement> by_rank, const std::string& host) {
  std::set<std::string> gpus;
  for (const Placement& placement : by_rank) {
    if (placement.host == host && !placement.gpu.empty()) {
      gpus.insert(placement.gpu);
    }
  }
  return static_cast<int>(gpus.size());
}

}  // namespace

std::vector<Placement> gather_placements(World& world, Placement own) {
  own.host = host_name();
  own.cpus = describe_affinity();
  own.shared_memory = shared_memory_bytes();
  if (!own.gpu.empty() && world.size() > 1) {
    own.openable_gpus = count_openable_gpus();
    own.idle_fabric = has_idle_fabric();
    own.fabric_without_plugin = fabric_without_plugin();
  }
  const std::set<int> allowed = cpus_in(own.cpus);
  own.allowed_cpus = static_cast<int>(allowed.size());
  if (const std::string near = cpus_near_device(own.gpu);
      std::ranges::none_of(cpus_in(near), [&](int cpu) { return allowed.contains(cpu); })) {
    own.gpu_cpus = near;
  }
  std::vector<Placement> all;
  for (const std::string& text : world.gather(nlohmann::json(own).dump())) {
    all.push_back(nlohmann::json::parse(text).get<Placement>());
  }
  return all;
}

void check_placements(std::span<const Placement> by_rank, bool may_share) {
  std::map<std::pair<std::string, std::string>, std::size_t> owners;
  for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
    const std::string& host = by_rank[rank].host;
    const std::string& gpu = by_rank[rank].gpu;
    if (gpu.empty() != by_rank[0].gpu.empty()) {
      throw InputError(
          "only one of ranks 0 ({}) and {} ({}) has a GPU; ask Slurm for one GPU a task, or pass "
          "--device cpu",
          by_rank[0].host, rank, host);
    }
    const auto [owner, is_first] = owners.try_emplace({host, gpu}, rank);
    if (gpu.empty() || is_first || may_share) {
      continue;
    }
    if (by_rank[rank].gpu_uuid != by_rank[owner->second].gpu_uuid ||
        by_rank[rank].gpu_name.find(" MIG ") != std::string::npos) {
      throw InputError(
          "ranks {} and {} on {} have MIG slices of one GPU, {}, which NCCL cannot join; ask for "
          "whole GPUs, or train with one task on one slice",
          owner->second, rank, host, gpu);
    }
    throw InputError(
        "ranks {} and {} on {} both chose GPU {}; start no more ranks on a node than it has GPUs "
        "(srun --gpus-per-task=1 --gpu-bind=none)",
        owner->second, rank, host, gpu);
  }
}

bool mates_are_hidden(std::span<const Placement> by_rank) {
  return std::ranges::any_of(by_rank, [&](const Placement& own) {
    return std::max(own.visible_gpus, own.openable_gpus) < gpus_in_use(by_rank, own.host);
  });
}

std::string describe_placements(std::span<const Placement> by_rank) {
  std::string text;
  const bool lists_all = by_rank.size() <= kMostListedRanks;
  std::set<std::string> hosts;
  std::set<std::pair<std::string, int>> kinds;
  for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
    const Placement& own = by_rank[rank];
    hosts.insert(own.host);
    if (!kinds.emplace(own.gpu_name, own.cores).second && !lists_all) {
      continue;
    }
    text += fmt::format("rank {} of {} on {}: {}{} core(s) among CPUs {}\n", rank, by_rank.size(),
                        own.host,
                        own.gpu.empty() ? "" : fmt::format("{} at {}, ", own.gpu_name, own.gpu),
                        own.cores, own.cpus);
  }
  if (!lists_all) {
    text += fmt::format("the other {} ranks are alike, on {} host(s) in all\n",
                        by_rank.size() - kinds.size(), hosts.size());
  }
  return text;
}

std::vector<std::string> site_warnings(std::span<const Placement> by_rank, int loader_cores,
                                       const Environment& environment) {
  std::vector<std::string> warnings;
  // Each warning is given once, for the first rank that it applies to.
  const auto check = [&](auto applies, auto message) {
    if (const auto found = std::ranges::find_if(by_rank, applies); found != by_rank.end()) {
      warnings.push_back(
          fmt::format("rank {} ({}) {}", found - by_rank.begin(), found->host, message(*found)));
    }
  };
  using Own = const Placement&;
  const Placement& first = by_rank.front();
  check([&](Own own) { return own.gpu_name != first.gpu_name; },
        [&](Own own) {
          return fmt::format(
              "has a {} and rank 0 a {}, and the slowest sets the pace; ask for one model "
              "(--gpus-per-task=a100:1, or --constraint)",
              own.gpu_name, first.gpu_name);
        });
  check([&](Own own) { return own.cores < loader_cores; },
        [&](Own own) {
          return fmt::format(
              "has {} core(s) and its loader wants {}; raise --cpus-per-task, or lower "
              "--workers",
              own.cores, loader_cores);
        });
  check([&](Own own) { return own.allowed_cpus < own.granted_cpus; },
        [](Own own) {
          return fmt::format(
              "may use {} CPU(s) of the {} that Slurm granted; give --cpus-per-task to srun too, "
              "or --bind-to none to mpirun",
              own.allowed_cpus, own.granted_cpus);
        });
  check([&](Own own) { return !own.gpu_cpus.empty(); },
        [](Own own) {
          return fmt::format(
              "runs on CPUs {}, and its GPU is near {}, so its batches cross sockets; add "
              "--gres-flags=enforce-binding, or choose the CPUs with --cpu-bind",
              own.cpus, own.gpu_cpus);
        });
  check([&](Own own) { return by_rank.size() > 1 && own.shared_memory < kEnoughSharedMemory; },
        [](Own own) {
          return fmt::format(
              "has only {} in /dev/shm, which NCCL and MPI need; give it 1 GiB "
              "(docker --shm-size, or an emptyDir in memory)",
              human_bytes(own.shared_memory));
        });
  check([&](Own own) { return own.visible_gpus > gpus_in_use(by_rank, own.host); },
        [](Own own) {
          return fmt::format(
              "sees {} GPUs, and some are idle; start a task for each, or add --nproc gpu",
              own.visible_gpus);
        });
  const bool spans_hosts =
      std::ranges::count(by_rank, first.host, &Placement::host) < std::ssize(by_rank);
  check(
      [&](Own own) {
        return own.idle_fabric && spans_hosts && environment.get("NCCL_IB_DISABLE") != "1";
      },
      [](Own /*own*/) {
        return "has an InfiniBand or RoCE adapter that NCCL cannot use, so it falls back to slow "
               "sockets; install libibverbs1 and ibverbs-providers, and give a container "
               "/dev/infiniband";
      });
  check(
      [&](Own own) { return !own.fabric_without_plugin.empty() && spans_hosts; },
      [](Own own) {
        return fmt::format(
            "has {}, which NCCL can use only through the aws-ofi-nccl plugin, so it falls back to "
            "slow sockets; load that module, or put its libnccl-net.so on LD_LIBRARY_PATH",
            own.fabric_without_plugin);
      });
  if (mates_are_hidden(by_rank)) {
    warnings.emplace_back(
        "cgroups hide the other ranks' GPUs, so gradients go through host memory and not over "
        "NVLink; add --gpu-bind=none to keep it, or from Slurm 23.11 "
        "--gres-flags=allow-task-sharing, which srun takes and #SBATCH does not");
  }
  return warnings;
}

}  // namespace convoy
