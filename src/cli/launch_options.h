// The options of commands that run on several ranks, and what they make of the launcher's word.
#pragma once

#include "cli/options.h"
#include "launch/health.h"
#include "launch/identity.h"

namespace convoy {

OptionGroup launch_options();

struct LaunchPlan {
  Identity identity;
  int processes = 1;  // ranks for this process to start
  Patience patience{.expects_progress = false};
};

// `options` are of a command that has launch_options().
LaunchPlan plan_launch(const Identity& identity, const Options& options,
                       const Environment& environment);

}  // namespace convoy
