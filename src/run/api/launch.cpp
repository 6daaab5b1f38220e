#include "run/api/launch.h"

#include "base/agreement.h"
#include "compiler/backend/cuda/cuda_backend.h"
#include "run/launch/launchers.h"
#include "run/launch/local_ranks.h"

namespace convoy {
namespace {

constexpr double kShortestTimeout = 1;  // several of the watchdog's heartbeats

// What Kubeflow would have torchrun start: a number, or one for each GPU. Ranks on CPUs have
// threads.
int processes_in_pod(const Environment& environment, const std::function<int()>& gpus) {
  constexpr const char* kVariable = "PET_NPROC_PER_NODE";
  const std::string asked = environment.text(kVariable);
  if (asked == "auto" || asked == "gpu") {
    return std::max(gpus(), 1);
  }
  return asked.empty() || asked == "cpu" ? 1 : syntax::processes().parse(asked, kVariable);
}

int count_processes(const Identity& identity, const LaunchOptions& options,
                    const Environment& environment, const std::function<int()>& gpus) {
  if (!options.nproc.given()) {
    return identity.launcher == "kubeflow" ? processes_in_pod(environment, gpus)
           : identity.scope == Scope::task ? gpus_of_task(environment)
                                           : 1;
  }
  const int count = *options.nproc == kOneForEachGpu ? gpus() : *options.nproc;
  if (count == 0) {
    throw InputError("--nproc gpu finds no GPU; check nvidia-smi, or give a number");
  }
  return count;
}

}  // namespace

std::vector<SessionConfig> LaunchPlan::local_ranks() const {
  std::vector<SessionConfig> configs;
  for (const Identity& identity : convoy::local_ranks(session.identity, processes)) {
    configs.emplace_back(session).identity = identity;
  }
  return configs;
}

int count_gpus() { return survey_gpus().count; }

// In a pod the variables reach every command, but only training has peers that wait for it.
LaunchPlan plan_launch(const Environment& environment) {
  LaunchPlan plan{{.watchdog = {.expects_progress = false}}};
  try {
    if (const Identity identity = identify({environment, host_name()});
        identity.scope != Scope::container) {
      plan.session.identity = identity;
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): such work needs no peers
  }
  return plan;
}

LaunchPlan plan_launch(const Environment& environment, const LaunchOptions& options,
                       const std::function<int()>& gpus) {
  const Stopwatch clock;
  const double timeout = *options.timeout;
  if (timeout < kShortestTimeout) {
    throw InputError("--timeout must be at least {} s", kShortestTimeout);
  }
  Identity identity = identify({environment, host_name()}, *options.launcher);
  if (options.rendezvous.given()) {
    set_address(identity.rendezvous, *options.rendezvous, "--rendezvous");
  }
  if (options.launcher->empty() &&
      echoes_batch_script(identity, environment, options.nproc.given())) {
    identity = {};
  }
  // Not within the braces below: GCC 12 destroys their first half twice if this throws.
  const int processes = count_processes(identity, options, environment, gpus);
  // The rest of the time is for the launcher to end the job in.
  return {{.identity = identity,
           .watchdog = {.timeout = timeout - std::min(timeout / 10, 10.0)},
           .clock = clock},
          processes};
}

}  // namespace convoy
