// What a process makes of its launcher's variables, before it joins a job.
#pragma once

#include "run/setup/session.h"
#include "run/spec/shared_options.h"

namespace convoy {

struct LaunchPlan {
  SessionConfig session;
  int processes = 1;  // ranks for this process to start

  // A pod may be something else, such as a parameter server.
  bool takes_part() const { return session.identity.rank >= 0; }
  // A config for each of the `processes`.
  std::vector<SessionConfig> local_ranks() const;
};

// It starts CUDA, after which a process must not fork.
int count_gpus();

// For work that one rank does alone, while any others wait.
LaunchPlan plan_launch(const Environment& environment);
// `gpus` is called for --nproc gpu.
LaunchPlan plan_launch(const Environment& environment, const LaunchOptions& options,
                       const std::function<int()>& gpus = count_gpus);

}  // namespace convoy
