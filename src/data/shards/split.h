// The shards of one split, as one sequence of samples.
#pragma once

#include "data/image/image.h"
#include "data/shards/index_cache.h"
#include "data/shards/manifest.h"

namespace convoy {

struct StoredSample {
  std::int64_t sample = 0;
  std::int32_t label = 0;
  ByteSpan bytes;
  bool is_sound = true;  // whether it matches its checksum
};

// Its reading functions are safe to call from several threads. They name a damaged file and sample.
// Copies of it, and its folds, share their files.
class Split {
 public:
  // Of the manifest's shards of that name, which stand together. It opens none of them, unless the
  // manifest lacks their census, which it then adds.
  Split(const Path& folder, const std::shared_ptr<Manifest>& manifest, const std::string& name,
        std::size_t index_bytes = IndexCache::kIndexBytes);

  // A view of the samples that are in a fold, as `val`, or of all others. Likewise for its census.
  Split of_fold(int fold, bool held_out) const;

  ShardFiles& shards() const { return store_->files; }
  IndexCache& indexes() const { return store_->indexes; }
  bool has_checksums() const;

  const std::string& name() const { return name_; }
  const DatasetHeader& header() const { return store_->manifest->header; }
  std::int64_t size() const { return ends_.back(); }
  // Of all that its files hold, whatever the fold.
  std::uint64_t bytes() const { return store_->bytes; }
  std::uint64_t mean_bytes() const { return store_->bytes / store_->samples; }
  // Whether samples are pixels of header().image, and not image files.
  bool is_plain() const { return store_->is_plain; }
  std::vector<Path> files() const;
  std::size_t shard_of(std::int64_t sample) const;

  // Census has more on these.
  std::uint64_t fingerprint() const { return census_->fingerprint; }
  const std::vector<std::int64_t>& class_counts() const { return census_->class_counts; }
  const TargetScale& target_scale() const { return census_->scale; }

  std::int32_t label(std::int64_t sample) const;
  // With a place for each tag or target.
  void targets(std::int64_t sample, std::span<float> dense) const;
  // Calls use(sample, label, targets) for all, in order.
  void for_each_label(const std::function<void(std::int64_t, std::int32_t, TargetRow)>& use) const;
  // A file name or key, or else the sample's index. It keeps one shard's, so ask in order.
  std::string name_of(std::int64_t sample) const;

  // These check what they read. The first is for a plain split alone, and returns the label.
  std::int32_t read(std::int64_t sample, std::span<std::uint8_t> pixels) const;
  StoredSample fetch(std::int64_t sample, Bytes& buffer) const;
  // Reads a range in large blocks, and passes on each sample, sound or not.
  void scan(std::int64_t first, std::int64_t end, Bytes& buffer,
            const std::function<void(const StoredSample&)>& use) const;
  void check(const StoredSample& stored) const;
  // Checks what training does not read: the names, and what HDF5 keeps for itself.
  void check_frames() const;
  [[noreturn]] void damaged(std::int64_t sample, const std::string& fault) const;

 private:
  struct Store {
    Store(const Path& folder, std::shared_ptr<Manifest> whole, std::span<const ShardEntry> entries,
          std::size_t index_bytes);

    std::shared_ptr<Manifest> manifest;
    ShardFiles files;
    IndexCache indexes;
    bool is_plain;
    std::uint64_t bytes = 0;
    std::uint64_t samples = 0;
    std::mutex naming;
    std::size_t named = SIZE_MAX;  // the shard of these:
    std::vector<std::string> names;
  };
  // A fold's rows in one shard.
  struct Members {
    std::mutex listing;
    std::vector<std::uint32_t> rows;
  };
  struct Row {
    std::size_t shard;
    std::int64_t row;
  };

  void find_census(const std::string& key);
  Row row_of(std::int64_t sample) const;
  template <class Room>
  StoredSample read_into(std::int64_t sample, const Room& room) const;

  std::string name_;
  std::shared_ptr<Store> store_;
  FoldChoice choice_;
  const Census* census_ = nullptr;
  std::vector<std::int64_t> ends_;                // samples up to and including each shard
  std::shared_ptr<std::deque<Members>> members_;  // by shard; null without a fold
};

}  // namespace convoy
