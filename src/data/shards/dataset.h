// A folder of shards, open for reading samples.
#pragma once

#include "data/shards/split.h"

namespace convoy {

class Dataset {
 public:
  // Training does not need the test split, and so does not mind its absence.
  enum class Splits : std::uint8_t { for_training, all };
  // It checks that all shards are there, and calls `tick` for each.
  explicit Dataset(
      const Path& folder, Splits wanted = Splits::for_training,
      const std::function<void()>& tick = [] {});
  // From another rank's description(), without a look at the folder.
  Dataset(const Path& folder, Splits wanted, std::string_view description);
  // The manifest, with all that has been worked out since. Empty for format 1, which has none.
  std::string description() const;

  // From here on `val` is that fold of the training split, and `train` the rest.
  void take_fold(int fold);

  const Manifest& manifest() const { return *manifest_; }
  std::span<const Split> splits() const { return splits_; }
  std::vector<Path> files() const;
  // A test split that stands in for a validation split answers to both names.
  const Split* find(std::string_view name) const;
  bool val_is_test() const { return val() != nullptr && !has_fold_ && header().val_is_test; }
  // Whether it is small enough to check in a moment.
  static bool is_small(const Split& split);
  const DatasetHeader& header() const { return train().header(); }
  const Split& train() const { return splits_.front(); }
  const Split* val() const { return find("val"); }
  // Height and width are 0 where they differ from image to image.
  const Shape& image() const { return header().image; }
  const std::vector<std::string>& classes() const { return header().classes; }

  // What `pack` measured; for shards from elsewhere, measured now on a few thousand samples.
  Normalisation normalisation() const;
  // Of the training and validation splits.
  std::uint64_t fingerprint() const;
  // The same whichever fold is taken; empty if there are none.
  const std::string& folds_checksum() const { return folds_checksum_; }

  // Reads this rank's part of a dataset that is small enough to check in a moment. A larger one is
  // checked as it is read.
  void check_if_small(int rank, int ranks) const;

 private:
  void open_splits(const Path& folder, Splits wanted);

  std::shared_ptr<Manifest> manifest_;
  std::vector<Split> splits_;
  bool has_fold_ = false;
  std::string folds_checksum_;
};

}  // namespace convoy
