// Connects the ranks that the launcher started, as init_process_group does.
#pragma once

#include <memory>

#include "run/comm/connection.h"
#include "run/launch/identity.h"

namespace convoy {

// Throws a SharedError where all ranks fail alike, or rank 0 is known to report the failure.
Connection join_world(const Identity& identity, const Environment& environment, double timeout,
                      Logger& logger);

// The launcher's, or else this rank's place among those on its host.
int local_rank_in(const World& world, const Identity& identity);

// A warning, if the job has tasks that nothing has started.
std::optional<std::string> idle_tasks(const Identity& identity, const Environment& environment);

}  // namespace convoy
