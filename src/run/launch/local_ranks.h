// The ranks that one process starts, as with torchrun's --nproc-per-node.
#pragma once

#include "run/launch/identity.h"

namespace convoy {

// How many GPUs Slurm gave this very task; 1 if it did not say.
int gpus_of_task(const Environment& environment);

// Who each of `count` ranks is, within `parent`'s job.
std::vector<Identity> local_ranks(const Identity& parent, int count);

}  // namespace convoy
