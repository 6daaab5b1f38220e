// What is known of a split as a whole, so that no rank has to go through all of its samples.
#pragma once

#include <functional>
#include <memory>

#include "data/shards/shard.h"

namespace convoy {

struct Census {
  // A hash of the shape, labels, targets and checksums: equal for equal data, however it is
  // sharded.
  std::uint64_t fingerprint = 0;
  std::vector<std::int64_t> samples;       // by shard
  std::vector<std::int64_t> class_counts;  // or those of tags; empty for a regression
  TargetScale scale;  // the targets' mean and deviation, or 1 for none; empty unless it is one
};

// The samples of one fold, or all others. Without a fold it takes all.
struct FoldChoice {
  int fold = -1;
  bool held_out = false;

  bool takes(const ShardIndex& index, std::size_t row) const {
    return fold < 0 || (index.folds[row] == fold) == held_out;
  }
};

using IndexOf = std::function<std::shared_ptr<const ShardIndex>(std::size_t shard)>;

// It holds one shard's index at a time.
Census take_census(const DatasetHeader& header, std::size_t shards, const IndexOf& index_of,
                   FoldChoice choice = {});

}  // namespace convoy
