#include "data/pack/shard_writer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/in_order.h"
#include "data/shards/index_cache.h"

namespace convoy {
namespace {

constexpr std::int64_t kMostShardSamples = 65536;   // their names and places are held in memory
constexpr std::size_t kMostShardTargets = 1 << 24;  // and so are these, with their zeros
constexpr std::int64_t kChunkBytes = std::int64_t{4} << 20;
constexpr std::size_t kChunkSamples = 1024;

}  // namespace

ShardWriter::ShardWriter(Path folder, const std::string& split, std::span<const ShardEntry> written,
                         const SampleRecords& records, const ClassTable& table, Spool& spool,
                         TakeShard take)
    : folder_(std::move(folder)),
      name_{split, static_cast<int>(written.size())},
      records_(records),
      table_(table),
      spool_(spool),
      take_(std::move(take)) {
  for (const ShardEntry& entry : written) {
    to_pass_ += entry.samples;
  }
}

void ShardWriter::add(const Spooled& sample) {
  if (to_pass_-- > 0) {
    spool_.drop(sample.facts);
    return;
  }
  const std::int64_t size = records_.size_of(sample.facts);
  const std::size_t targets = records_.header().task == Task::classes ? 0 : table_.names.size();
  if (bytes_ + size > records_.options().shard_bytes || std::ssize(samples_) == kMostShardSamples ||
      samples_.size() * targets >= kMostShardTargets) {
    flush();
  }
  bytes_ += size;
  samples_.push_back(sample.facts);
  if (!sample.name.empty()) {
    names_.resize(samples_.size());
    names_.back() = sample.name;
  }
}

void ShardWriter::in_chunks(const std::function<void(std::size_t, std::size_t)>& use) const {
  InOrder<bool> tasks(records_.options().threads, [](bool /*done*/) {});
  for (std::size_t first = 0, end = 0; first < samples_.size(); first = end) {
    for (std::int64_t bytes = 0;
         end < std::min(samples_.size(), first + kChunkSamples) && bytes < kChunkBytes; ++end) {
      bytes += records_.size_of(samples_[end]);
    }
    tasks.add([&use, first, end] {
      use(first, end);
      return true;
    });
  }
  tasks.finish();
}

ShardIndex ShardWriter::make_index() const {
  const DatasetHeader& header = records_.header();
  ShardIndex index;
  for (const Spooled::Facts& sample : samples_) {
    index.labels.push_back(table_.indices[sample.label]);
    if (header.task != Task::classes) {
      for (const auto& [output, value] : table_.targets[sample.label]) {
        index.targets.add(output, value);
      }
      index.targets.end_row();
    }
    if (header.folds > 0 && name_.split == "train") {
      index.folds.push_back(sample.fold);
    }
    if (header.groups > 0) {
      index.groups.push_back(sample.group);
    }
  }
  index.checksums.resize(samples_.size());
  index.offsets.resize(samples_.size() + 1);
  in_chunks([&](std::size_t first, std::size_t end) {
    for (Bytes buffer; first < end; ++first) {
      records_.read(samples_[first], buffer);
      index.checksums[first] = sample_checksum(buffer, index.labels[first]);
      index.offsets[first + 1] = std::ssize(buffer);
    }
  });
  std::inclusive_scan(index.offsets.begin(), index.offsets.end(), index.offsets.begin());
  index.offsets.resize(records_.is_plain() ? 0 : index.offsets.size());
  return index;
}

void ShardWriter::flush() {
  if (samples_.empty()) {
    return;
  }
  const DatasetHeader& header = records_.header();
  ShardIndex index = make_index();
  PendingFile pending(folder_ / name_.file_name());
  names_.resize(names_.empty() ? 0 : samples_.size());
  ShardEntry entry = write_shard_frame(pending.temporary(), header, index, names_);
  entry.name = name_;
  index.first_byte = entry.sample_bytes().offset;
  File file = File::update(pending.temporary());
  in_chunks([&](std::size_t first, std::size_t end) {
    Bytes block;
    Bytes buffer;
    for (std::size_t row = first; row < end; ++row) {
      records_.read(samples_[row], buffer);
      block.insert(block.end(), buffer.begin(), buffer.end());
    }
    file.write_at(SamplePlace::of(index, static_cast<std::int64_t>(first), header).offset,
                  std::as_bytes(std::span(block)));
  });
  hand_over();
  // The next shard is made meanwhile.
  last_.emplace(std::move(entry), std::move(pending), std::exchange(samples_, {}),
                std::async(std::launch::async, [own = std::move(file)] { own.sync(); }));
  ++name_.number;
  bytes_ = 0;
  names_.clear();
}

void ShardWriter::hand_over() {
  if (last_) {
    last_->done.get();
    take_(last_->entry, std::move(last_->file));
    std::ranges::for_each(last_->samples, [&](const Spooled::Facts& own) { spool_.drop(own); });
    last_.reset();
  }
}

void ShardWriter::finish() {
  flush();
  hand_over();
}

}  // namespace convoy
