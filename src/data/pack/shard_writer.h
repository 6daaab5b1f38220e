// The second half of packing: turns spooled samples into shards, on all cores.
#pragma once

#include <future>

#include "data/pack/class_table.h"
#include "data/pack/sample_records.h"

namespace convoy {

// Is given each shard once that is on disk, under a temporary name.
using TakeShard = std::function<void(const ShardEntry&, PendingFile)>;

// Writes one split.
class ShardWriter {
 public:
  // `written` are its first shards, from an earlier attempt. Their samples are passed over.
  ShardWriter(Path folder, const std::string& split, std::span<const ShardEntry> written,
              const SampleRecords& records, const ClassTable& table, Spool& spool, TakeShard take);

  void add(const Spooled& sample);
  void finish();

 private:
  struct Syncing {
    ShardEntry entry;
    PendingFile file;
    std::vector<Spooled::Facts> samples;
    std::future<void> done;
  };

  void flush();
  ShardIndex make_index() const;
  // Calls use(first, end) for all of samples_, a few megabytes at a time and on several threads.
  void in_chunks(const std::function<void(std::size_t, std::size_t)>& use) const;
  void hand_over();

  Path folder_;
  ShardName name_;
  const SampleRecords& records_;
  const ClassTable& table_;
  Spool& spool_;
  TakeShard take_;
  std::int64_t to_pass_ = 0;
  std::optional<Syncing> last_;

  // Of the shard that is being filled.
  std::int64_t bytes_ = 0;
  std::vector<Spooled::Facts> samples_;
  std::vector<std::string> names_;
};

}  // namespace convoy
