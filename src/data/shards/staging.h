// Copies shards to a node's own disk.
#pragma once

#include "data/shards/dataset.h"

namespace convoy {

// Returns the copy's folder, within `place`. Any number of processes may call it at once: the first
// copies, and a copy that is already there is used again.
Path stage_shards(const Dataset& data, const Path& place, const std::function<void()>& tick);

}  // namespace convoy
