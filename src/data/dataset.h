// A folder of shards, open for reading samples.
#pragma once

#include <optional>
#include <vector>

#include "data/shard.h"

namespace convoy {

// The shards of one split, as one sequence of samples.
class Split {
 public:
  // Throws unless these are all of the split's shards, and alike.
  Split(const Path& folder, const std::string& name, int shards_found);

  const ShardHeader& header() const { return shards_.front().index.header; }
  std::int64_t size() const { return ends_.back(); }

  // Fills `pixels`, checks them and returns the label. Safe to call from several threads.
  std::int32_t read(std::int64_t sample, std::span<std::uint8_t> pixels) const;
  // A hash of the shape, labels and checksums: equal for equal data, however it is sharded.
  std::uint64_t fingerprint() const;

 private:
  struct Shard {
    ShardIndex index;
    File file;
  };

  std::vector<Shard> shards_;
  std::vector<std::int64_t> ends_;  // samples up to and including each shard
};

class Dataset {
 public:
  explicit Dataset(const Path& folder);

  const Split& train() const { return splits_.front(); }
  const Split* val() const { return splits_.size() > 1 ? &splits_.back() : nullptr; }
  const Shape& image() const { return train().header().image; }
  const std::vector<std::string>& classes() const { return train().header().classes; }

  // What `pack` measured; for shards from elsewhere, measured now on a few thousand samples.
  Normalisation normalisation() const;
  std::uint64_t fingerprint() const;

  // Reads this rank's part of a dataset that is small enough to check in a moment. A larger one is
  // checked as it is read.
  void check_if_small(int rank, int ranks) const;

 private:
  std::vector<Split> splits_;
};

// The shard files in a folder, in no order.
std::vector<ShardName> list_shards(const Path& folder);

}  // namespace convoy
