#include "data/pack/shard_writer.h"

#include <algorithm>
#include <utility>

namespace convoy {
namespace {

constexpr std::int64_t kMostShardSamples = 65536;   // their names and places are held in memory
constexpr std::size_t kMostShardTargets = 1 << 24;  // and so are these, with their zeros
constexpr std::size_t kShardWriteBytes = std::size_t{4} << 20;

}  // namespace

void ShardWriter::add(const Spooled& sample, const ClassTable& table, int fold) {
  const DatasetHeader& header = pending_.manifest.header;
  const std::int32_t label = table.indices[sample.facts.label];
  const std::int64_t size = records_.size_of(sample.facts);
  if (bytes_ + size > shard_bytes_ || std::ssize(samples_) == kMostShardSamples ||
      index_.targets.size() * table.names.size() >= kMostShardTargets) {
    flush();
  }
  bytes_ += size;
  records_.read(sample.facts, buffer_);
  index_.labels.push_back(label);
  index_.checksums.push_back(sample_checksum(buffer_, label));
  if (header.task != Task::classes) {
    for (const auto& [output, value] : table.targets[sample.facts.label]) {
      index_.targets.add(output, value);
    }
    index_.targets.end_row();
  }
  if (header.folds > 0 && name_.split == "train") {
    index_.folds.push_back(fold);
  }
  if (header.groups > 0) {
    index_.groups.push_back(sample.facts.group);
  }
  if (!records_.is_plain()) {
    index_.offsets.resize(std::max<std::size_t>(index_.offsets.size(), 1));
    index_.offsets.push_back(index_.offsets.back() + std::ssize(buffer_));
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
  const Path& path =
      pending_.files.try_emplace(name_, folder_ / name_.file_name()).first->second.temporary();
  names_.resize(names_.empty() ? 0 : samples_.size());
  Manifest& manifest = pending_.manifest;
  ShardEntry& entry =
      manifest.shards.emplace_back(write_shard_frame(path, manifest.header, index_, names_));
  entry.name = name_;
  std::uint64_t offset = entry.sample_bytes().offset;
  const File file = File::update(path);
  Bytes block;
  for (const Spooled::Facts& sample : samples_) {
    records_.read(sample, buffer_);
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
  index_ = {};
  bytes_ = 0;
  samples_.clear();
  names_.clear();
}

}  // namespace convoy
