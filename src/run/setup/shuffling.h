// Chooses between one shuffle over the whole split and a shuffle by blocks, and sets the latter up.
#pragma once

#include "data/shards/block_cache.h"
#include "run/setup/resolve.h"

namespace convoy {

// The global batch must be settled. A run that goes on keeps its order.
void resolve_shuffle(TrainSpec& spec, const Split& train, const RunStart& start,
                     TrainConfig& config);

// Throws unless the split may be read in blocks.
void require_shuffled(const Split& train, const Path& folder);

// The training samples that this rank's node reads. Empty if that may be any.
std::vector<BlockOrder::Run> samples_of_node(const World& world, const TrainConfig& config,
                                             const Split& train);

// All ranks call it together. Null unless the run shuffles blocks.
std::unique_ptr<BlockCache> open_block_cache(World& world, const TrainConfig& config,
                                             const Split& train, BlockCache::Steps steps);

}  // namespace convoy
