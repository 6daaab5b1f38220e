// The second half of packing: turns spooled samples into shards, under temporary names.
#pragma once

#include "data/pack/class_table.h"
#include "data/pack/publish.h"
#include "data/pack/sample_records.h"

namespace convoy {

// Writes one split, and adds its shards to `pending`, whose header is complete.
class ShardWriter {
 public:
  ShardWriter(Path folder, const std::string& split, std::int64_t shard_bytes,
              const SampleRecords& records, Spool& spool, PendingDataset& pending)
      : folder_(std::move(folder)),
        name_{split},
        shard_bytes_(shard_bytes),
        records_(records),
        spool_(spool),
        pending_(pending) {}

  void add(const Spooled& sample, const ClassTable& table, int fold);
  void flush();

 private:
  Path folder_;
  ShardName name_;
  std::int64_t shard_bytes_;
  const SampleRecords& records_;
  Spool& spool_;
  PendingDataset& pending_;

  // Of the shard that is being filled.
  ShardIndex index_;
  std::int64_t bytes_ = 0;
  std::vector<Spooled::Facts> samples_;
  std::vector<std::string> names_;
  Bytes buffer_;
};

}  // namespace convoy
