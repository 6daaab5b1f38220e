// The shards of one split, as one sequence of samples.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "data/image/image.h"
#include "data/shards/shard.h"

namespace convoy {

// Its reading functions are safe to call from several threads. They name a damaged file and sample.
class Split {
 public:
  // Of these entries, which it takes over. `tick` is called for each.
  Split(const Path& folder, DatasetHeader header, std::span<ShardEntry> entries,
        const std::function<void()>& tick);

  // A view of the samples that are in a fold, as `val`, or of all others. It shares the files.
  Split of_fold(int fold, bool held_out) const;

  // Reads samples from the copies of its files in that folder. One that turns out to be damaged is
  // removed, and its original takes over.
  void use_copies_in(const Path& folder);
  // For shards that can be packed again: one that turns out to be damaged is removed, and that is
  // then no InputError.
  void make_disposable() { disposable_ = true; }
  // How many of its files are opened for each read, since `ulimit -Hn` lets no more stay open.
  std::int64_t closed_files() const;
  bool has_checksums() const;

  const std::string& name() const { return name_; }
  const DatasetHeader& header() const { return header_; }
  std::int64_t size() const { return members_.empty() ? ends_.back() : std::ssize(members_); }
  std::uint64_t bytes() const;
  // Whether samples are pixels of header().image, and not image files.
  bool is_plain() const { return parts_->front().index.offsets.empty(); }
  std::vector<Path> files() const;

  std::int32_t label(std::int64_t sample) const;
  TargetRow targets(std::int64_t sample) const;
  // The samples of each class or tag; empty for a regression.
  std::vector<std::int64_t> class_counts() const;
  // Their mean and deviation, or 1 for none. Empty unless it is a regression.
  TargetScale target_scale() const;
  // File names or keys; a sample that had none is called by its index.
  std::vector<std::string> read_names() const;
  // These check what they read. The first is for a plain split alone.
  void read(std::int64_t sample, std::span<std::uint8_t> pixels) const;
  ByteSpan fetch(std::int64_t sample, Bytes& buffer) const;
  // Reads a range in large blocks, and passes each sample on unchecked.
  void scan(std::int64_t first, std::int64_t end,
            const std::function<void(std::int64_t, ByteSpan)>& use) const;
  void check(std::int64_t sample, ByteSpan bytes) const;
  // Checks what training does not read: the names, and what HDF5 keeps for itself.
  void check_frames() const;
  [[noreturn]] void damaged(std::int64_t sample, const std::string& fault) const;

  // A hash of the shape, labels, targets and checksums: equal for equal data, however it is
  // sharded.
  std::uint64_t fingerprint() const;

 private:
  struct Part {
    ShardIndex index;
    ShardEntry entry;
    Path path;
    std::optional<File> file;
    Path copy;  // empty if there is none
  };
  struct Place {
    const Part& part;
    std::int64_t row;
  };

  Place place_of(std::int64_t sample) const;
  std::uint64_t offset_of(const Part& part, std::int64_t row) const;
  void read_rows(const Place& first, std::int64_t count, std::span<std::uint8_t> bytes) const;
  bool read_from_copy(const Place& first, std::int64_t count, std::span<std::uint8_t> bytes) const;
  [[noreturn]] void give_up_on(const Part& part, const std::string& fault) const;

  std::string name_;
  DatasetHeader header_;
  bool disposable_ = false;
  std::shared_ptr<std::vector<Part>> parts_ = std::make_shared<std::vector<Part>>();
  std::vector<std::int64_t> members_;  // among the files' samples; empty for all
  std::vector<std::int64_t> ends_;     // samples up to and including each shard
};

}  // namespace convoy
