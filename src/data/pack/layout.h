// From decoded samples to the shards of each split: what a whole pack and a part both do.
#pragma once

#include "data/pack/shard_writer.h"
#include "data/pack/split_plan.h"
#include "data/shards/manifest.h"

namespace convoy {

class Layout {
 public:
  // All must outlive it.
  Layout(Intake& intake, const ClassTable& classes, const PackOptions& options,
         const PackListener& listener);

  // Without the pixels' mean and deviation, which are the caller's to add.
  DatasetHeader& header() { return header_; }
  // Of the training split.
  PixelMoments measure();
  // `written` has the shards of an earlier attempt, which are not written again.
  void write(const Path& folder, const Manifest& written, const TakeShard& take);

 private:
  DatasetHeader describe() const;

  Intake& intake_;
  const ClassTable& classes_;
  const PackOptions& options_;
  const PackListener& listener_;
  DatasetHeader header_ = describe();
  SplitPlan plan_;
  SampleRecords records_;
};

// Gives each training sample its lot, and passes on those of one part.
Source with_lots(const Source& source, Part part = {});

// By split, and then by number.
void sort_shards(Manifest& manifest);
SplitCounts count_samples(const Manifest& manifest);
std::shared_ptr<const ShardIndex> index_in(const Path& path, const ShardEntry& entry,
                                           const DatasetHeader& header);
// Reads each shard's index, from the file that `path_of` says.
void add_censuses(Manifest& manifest, const std::function<Path(const ShardName&)>& path_of);

}  // namespace convoy
