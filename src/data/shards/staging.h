// Copies shards to a node's own disk.
#pragma once

#include "base/logger.h"
#include "data/shards/block_order.h"
#include "data/shards/dataset.h"

namespace convoy {

struct StagingRequest {
  Path place;
  // The training samples that this node needs; then it needs nothing else. Empty for all shards.
  std::vector<BlockOrder::Run> runs;
  double start = 0;  // how far along its shards the node begins, so that nodes begin apart
};

// Copies them into a folder of this user's alone, several at a time, and returns that. Any number
// of jobs may call it at once: the first copies, and whole copies are used again. If the disk is
// sick or full of other things, it warns and returns nothing. Its threads call `tick` too.
Path stage_shards(const Dataset& data, const StagingRequest& request, Logger& logger,
                  const std::function<void()>& tick);

// Has the dataset read from those copies.
void use_staged_shards(const Dataset& data, const StagingRequest& request, const Path& folder);

}  // namespace convoy
