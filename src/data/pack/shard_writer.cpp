#include "data/pack/shard_writer.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "data/image/codec.h"

namespace convoy {
namespace {

constexpr std::int64_t kMostShardSamples = 65536;  // their names and places are held in memory
constexpr std::size_t kShardWriteBytes = std::size_t{4} << 20;

}  // namespace

bool ShardCutter::add(const Spooled::Facts& sample) {
  const std::int64_t size = size_of(sample);
  const bool begins = shards_ == 0 || bytes_ + size > shard_bytes_ || samples_ == kMostShardSamples;
  shards_ += begins ? 1 : 0;
  samples_ = begins ? 1 : samples_ + 1;
  bytes_ = begins ? size : bytes_ + size;
  return begins;
}

std::int64_t ShardCutter::size_of(const Spooled::Facts& sample) const {
  if (plain_) {
    return std::int64_t{sample.shape.h} * sample.shape.w * channels_;
  }
  return sample.file.size > 0 ? sample.file.size
                              : std::ssize(pnm_header(sample.shape)) + sample.pixels.size;
}

void ShardCutter::read(const Spool& spool, const Spooled::Facts& sample, Bytes& bytes) const {
  bytes.resize(size_of(sample));
  if (!plain_ && sample.file.size > 0) {
    spool.get(sample.file, bytes);
  } else if (!plain_) {
    std::ranges::copy(pnm_header(sample.shape), bytes.begin());
    spool.get(sample.pixels, std::span(bytes).last(sample.pixels.size));
  } else if (sample.shape.c == channels_) {
    spool.get(sample.pixels, bytes);
  } else {
    Bytes grey(sample.pixels.size);
    spool.get(sample.pixels, grey);
    copy_pixels(ImageView::of(grey.data(), sample.shape), channels_, bytes.data());
  }
}

ShardWriter::ShardWriter(Path folder, const std::string& split, ShardHeader header,
                         ShardCutter cutter, Spool& spool, PendingShards& pending)
    : folder_(std::move(folder)),
      name_{split},
      shard_{std::move(header)},
      cutter_(cutter),
      spool_(spool),
      pending_(pending) {}

void ShardWriter::add(const Spooled& sample, std::int32_t label) {
  if (cutter_.add(sample.facts)) {
    flush();
  }
  ShardIndex& index = shard_.index;
  cutter_.read(spool_, sample.facts, buffer_);
  index.labels.push_back(label);
  index.checksums.push_back(sample_checksum(buffer_, label));
  if (!cutter_.is_plain()) {
    index.offsets.resize(std::max<std::size_t>(index.offsets.size(), 1));
    index.offsets.push_back(index.offsets.back() + std::ssize(buffer_));
  }
  samples_.push_back(sample.facts);
  if (!sample.name.empty()) {
    names_.resize(samples_.size());
    names_.back() = sample.name;
  }
}

void ShardWriter::flush() {
  if (samples_.empty()) {
    return;
  }
  const Path& path = pending_.try_emplace(name_.file_name(), folder_ / name_.file_name())
                         .first->second.temporary();
  names_.resize(names_.empty() ? 0 : samples_.size());
  std::uint64_t offset = write_shard_frame(path, shard_, names_);
  const File file = File::update(path);
  Bytes block;
  for (const Spooled::Facts& sample : samples_) {
    cutter_.read(spool_, sample, buffer_);
    spool_.drop(sample.file);
    spool_.drop(sample.pixels);
    block.insert(block.end(), buffer_.begin(), buffer_.end());
    if (block.size() >= kShardWriteBytes || &sample == &samples_.back()) {
      file.write_at(std::exchange(offset, offset + block.size()), std::as_bytes(std::span(block)));
      block.clear();
    }
  }
  file.sync();
  ++name_.number;
  shard_.index = {};
  samples_.clear();
  names_.clear();
}

}  // namespace convoy
