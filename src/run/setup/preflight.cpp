#include "run/setup/preflight.h"

#include "base/agreement.h"
#include "base/json.h"
#include "base/text.h"
#include "compiler/bench/probes.h"
#include "compiler/check/whole_step.h"
#include "run/launch/bootstrap.h"
#include "run/launch/host_facts.h"

namespace convoy {

void require_same_settings(World& world, const Metadata& settings) {
  const auto first = nlohmann::json::parse(shared_text(world, as_json(settings))).get<Metadata>();
  auto own = nlohmann::json::parse(as_json(settings)).get<Metadata>();
  std::string complaint;
  for (const auto& [name, value] : first) {
    if (complaint.empty() && own[name] != value) {
      complaint = fmt::format(
          "ranks 0 and {} differ in --{}: '{}' and '{}'; give every rank the same options, "
          "variables and --config",
          world.rank(), name, value, own[name]);
    }
  }
  for (const std::string& theirs : world.gather(complaint)) {
    if (!theirs.empty()) {
      throw SharedError(kExitBadInput, theirs);
    }
  }
}

void require_same_data(World& world, std::uint64_t fingerprint) {
  require_same(world, std::to_string(fingerprint),
               "read different data; give every node the same shards");
}

void require_working_sums(World& world, Backend& backend) {
  std::optional<std::string> fault;
  if (world.size() > 1) {
    or_abort(world, [&] { fault = check_all_reduce(backend, world.rank(), world.size()); });
  }
  together(world, [&] {
    if (fault) {
      throw Error("a trial all-reduce went wrong: {}; run `convoy doctor` with this launch line",
                  *fault);
    }
  });
}

void time_the_network(World& world, const Device& device) {
  constexpr std::size_t kBytes = 32 << 20;
  constexpr double kSocketsGbPerSecond = 2;  // RDMA fabrics start at about 12
  const auto& all = device.placements;
  if (!device.gpu || std::ranges::count(all, all.front().host, &Placement::host) == world.size()) {
    return;
  }
  double seconds = 0;
  or_abort(world, [&] { seconds = std::ranges::min(time_all_reduce(*device.backend, kBytes, 2)); });
  const double rate = 2e-9 * kBytes * (world.size() - 1) / world.size() / seconds;
  if (world.is_root()) {
    world.logger().info(
        fmt::format("links  {:.1f} GB/s in a trial all-reduce{}", rate,
                    rate < kSocketsGbPerSecond
                        ? ", as over plain sockets; NCCL_DEBUG=INFO shows which network NCCL took"
                        : ""));
  }
}

void warn_of_site(const Session& session, const Device& device, std::optional<int> workers,
                  const Path& out, bool has_loader) {
  const World& world = session.world();
  if (!world.is_root()) {
    return;
  }
  if (world.size() == 1) {
    world.logger().info(trimmed(describe_placements(device.placements)));
  }
  // A GPU's loader wants a core for each worker, beside the thread that drives the GPU. On the CPU
  // the default workers take turns with the compute threads.
  const int for_gpu = device.gpu ? 1 : 0;
  const int loader_cores = has_loader ? workers.value_or(for_gpu) + for_gpu : 0;
  for (const std::string& warning :
       site_warnings(device.placements, loader_cores, session.environment())) {
    world.logger().warning(warning);
  }
  for (const std::optional<std::string>& warning :
       {idle_tasks(session.identity(), session.environment()),
        out.empty() ? std::nullopt : vanishing_folder(out)}) {
    if (warning) {
      world.logger().warning(*warning);
    }
  }
}

}  // namespace convoy
