// Copies shards to a node's own disk.
#pragma once

#include "base/logger.h"
#include "data/shards/dataset.h"

namespace convoy {

// Has the dataset read its samples from copies within `place`, in a folder of this user's alone.
// Any number of processes may call it at once: the first copies, and whole copies are used again.
// If the disk is sick or full of other things, it warns and leaves the dataset as it is.
void stage_shards(Dataset& data, const Path& place, Logger& logger,
                  const std::function<void()>& tick);

}  // namespace convoy
