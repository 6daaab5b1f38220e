// Where a split's samples lie, and their labels and targets, in memory that does not grow with it.
#pragma once

#include "data/shards/shard_files.h"

namespace convoy {

struct SamplePlace {
  std::uint64_t offset = 0;  // in the shard's file
  std::size_t size = 0;
  std::int32_t label = 0;
  std::optional<std::int32_t> checksum;

  static SamplePlace of(const ShardIndex& index, std::int64_t row, const DatasetHeader& header);
  bool matches(std::span<const std::uint8_t> bytes) const {
    return !checksum || *checksum == sample_checksum(bytes, label);
  }
};

// A shard's index is read when it is first needed. All are kept if they fit into kIndexBytes.
// Otherwise only the latest are, and a single sample's entry is read from the file. Any thread may
// use it.
class IndexCache {
 public:
  static constexpr std::size_t kIndexBytes = std::size_t{512} << 20;

  // The first two must outlive it.
  IndexCache(const ShardFiles& files, const DatasetHeader& header, std::size_t most = kIndexBytes);

  // Whether the labels and places of all samples fit.
  bool fits() const { return fits_; }
  // For a reader that is in no more than so many shards at a time, and so needs no others kept.
  void keep_only(std::size_t shards);

  std::shared_ptr<const ShardIndex> index(std::size_t shard) const;
  SamplePlace place(std::size_t shard, std::int64_t row) const;
  void targets(std::size_t shard, std::int64_t row, std::span<float> dense) const;

 private:
  using Index = std::shared_ptr<const ShardIndex>;
  struct State {
    std::mutex loading;
    std::atomic<const ShardIndex*> kept = nullptr;
    Index owner;
    std::weak_ptr<const ShardIndex> recent;
    std::atomic<bool> is_checked = false;
  };

  // Null if a single entry had better be read from the file.
  Index index_if_worthwhile(std::size_t shard) const;
  void hold(const Index& index) const;
  SamplePlace read_place(std::size_t shard, std::int64_t row) const;

  const ShardFiles& files_;
  const DatasetHeader& header_;
  std::size_t most_recent_bytes_;
  bool fits_ = true;
  bool reads_whole_ = false;
  std::size_t least_recent_ = 2;
  mutable std::atomic<std::int64_t> room_;  // bytes, for those that are kept for good
  mutable std::deque<State> states_;
  mutable std::mutex mutex_;
  mutable std::deque<Index> recent_;
  mutable std::size_t recent_bytes_ = 0;
};

}  // namespace convoy
