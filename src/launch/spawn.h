// One process that starts several ranks.
#pragma once

#include <functional>

#include "launch/identity.h"

namespace convoy {

// How many GPUs Slurm gave this very task; 1 if it did not say.
int gpus_of_task(const Environment& environment);

// Runs `rank` in `count` child processes, each with its identity within `parent`'s job, and passes
// stop signals on to them. Returns the status of the first that fails, and then ends the others.
// Nothing may have started a thread, MPI or CUDA yet.
int spawn_ranks(const Identity& parent, int count, const std::function<int(const Identity&)>& rank);

// Returns `count()`, from 0 to 255, from a child process, so that this one stays fit to spawn.
int count_in_child(const std::function<int()>& count);

}  // namespace convoy
