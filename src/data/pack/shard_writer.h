// The second half of packing: turns spooled samples into shards, under temporary names.
#pragma once

#include "data/pack/pack.h"
#include "data/pack/publish.h"
#include "data/pack/spool.h"

namespace convoy {

// How samples are stored, and where one shard ends and the next begins.
class ShardCutter {
 public:
  ShardCutter(bool plain, int channels, std::int64_t shard_bytes)
      : plain_(plain), channels_(channels), shard_bytes_(shard_bytes) {}

  // Returns whether the sample begins a shard.
  bool add(const Spooled::Facts& sample);
  int shards() const { return shards_; }

  bool is_plain() const { return plain_; }
  std::int64_t size_of(const Spooled::Facts& sample) const;
  void read(const Spool& spool, const Spooled::Facts& sample, Bytes& bytes) const;

 private:
  bool plain_;
  int channels_;
  std::int64_t shard_bytes_;
  int shards_ = 0;
  std::int64_t samples_ = 0;  // in the last shard
  std::int64_t bytes_ = 0;
};

// Writes one split. `cutter` has not been used yet.
class ShardWriter {
 public:
  ShardWriter(Path folder, const std::string& split, ShardHeader header, ShardCutter cutter,
              Spool& spool, PendingShards& pending);

  void add(const Spooled& sample, std::int32_t label);
  void flush();

 private:
  Path folder_;
  ShardName name_;
  Shard shard_;
  ShardCutter cutter_;
  Spool& spool_;
  PendingShards& pending_;
  std::vector<Spooled::Facts> samples_;
  std::vector<std::string> names_;
  Bytes buffer_;
};

}  // namespace convoy
