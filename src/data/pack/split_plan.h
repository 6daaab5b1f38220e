// Decides which of the source's samples make up each split of the shards, and each fold.
#pragma once

#include "data/pack/intake.h"
#include "data/pack/stratified_split.h"

namespace convoy {

class SplitPlan {
 public:
  // It tells of images and groups that the source has in several places.
  SplitPlan(Intake& intake, const ClassTable& table, const PackOptions& options,
            const PackListener& listener);

  // The sizes of the splits, if no two images are the same or in one group.
  static SplitCounts foresee(std::span<const Label> labels, const PackOptions& options);

  // In the source's order, and each with its fold.
  void for_each(SplitName split, const std::function<void(const Spooled&)>& use);
  bool val_is_test() const { return val_is_test_; }

 private:
  void find_copies();
  void tell_of_copies(const PackListener& listener);
  void tell_of_shared_groups(const PackListener& listener);
  void carve_each_class();
  void carve_by_pixels();
  std::vector<GroupedSample> grouped_samples();

  Intake& intake_;
  const PackOptions& options_;
  bool val_is_test_;
  std::vector<std::uint64_t> copied_;    // the hashes of those images, sorted
  std::vector<std::int64_t> originals_;  // by label: the different images in train
  std::vector<std::int8_t> places_;      // of the source's training samples; empty if all stay
};

}  // namespace convoy
