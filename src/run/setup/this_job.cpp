#include "run/setup/this_job.h"

#include <fmt/chrono.h>

#include <cmath>
#include <set>

#include "base/agreement.h"
#include "base/text.h"
#include "run/setup/build_info.h"

namespace convoy {
namespace {

// The nearer of --time-limit and the end of the Slurm job, in seconds on the session's clock.
std::optional<double> time_limit(const Session& session, std::optional<double> limit) {
  const std::string end = session.environment().text("SLURM_JOB_END_TIME");
  if (const double end_time = parse_number<double>(end).value_or(0); end_time > 0) {
    const double left = end_time - static_cast<double>(std::time(nullptr));
    if (left > 0) {
      limit = std::min(limit.value_or(INFINITY), session.clock().seconds() + left);
    } else if (session.world().is_root()) {
      session.observer().warning(
          "SLURM_JOB_END_TIME has passed, as it has in a job that was extended, and is ignored");
    }
  }
  return limit;
}

// Ranks may share one. All ranks call it together.
int count_gpus_in_use(World& world, const Device& device) {
  if (!device.gpu) {
    return 0;
  }
  const std::vector<std::string> all = world.gather(host_name() + " " + device.gpu->pci_address);
  return static_cast<int>(std::set(all.begin(), all.end()).size());
}

}  // namespace

RankConfig rank_config(const Session& session, const Device& device, const TrainSpec& spec) {
  return {device.gpu ? device.gpu->pci_address : "", count_gpus_in_use(session.world(), device),
          device.workers, time_limit(session, spec.checkpoints.time_limit.get()), session.clock()};
}

TrainSpec as_repeatable(TrainSpec spec, const Device& device) {
  device.record_in(spec.device);
  spec.loader.workers.settle(device.workers);
  spec.batch_size.clear();
  spec.launch.nproc.clear();
  spec.launch.rendezvous.clear();
  spec.launch.launcher.clear();
  if (is_model_file(*spec.model.name) && !spec.model.name.given()) {
    spec.model.name.clear();  // it came with the weights, and is no file here
  }
  return spec;
}

JobRecord describe_job(const Session& session, const TrainSpec& spec) {
  return {.started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
          .version = build_info().version,
          .commit = build_info().commit,
          .slurm_job = session.environment().text("SLURM_JOB_ID"),
          .settings = spec.settings()};
}

}  // namespace convoy
