#include "data/shards/index_cache.h"

#include <array>

namespace convoy {
namespace {

std::size_t bytes_held_by(const ShardIndex& index) {
  return 8 * index.offsets.size() + index.targets.bytes() +
         4 * (index.labels.size() + index.checksums.size() + index.folds.size());
}

template <class T>
void read_entries(const File& file, const ShardEntry& entry, const char* array, std::int64_t first,
                  std::span<T> values) {
  file.read_at(entry.arrays.at(array).offset + first * sizeof(T), std::as_writable_bytes(values));
}

// It owns nothing, and so copying it costs no atomic.
std::shared_ptr<const ShardIndex> borrowed(const ShardIndex* index) {
  return {std::shared_ptr<void>(), index};
}

}  // namespace

SamplePlace SamplePlace::of(const ShardIndex& index, std::int64_t row,
                            const DatasetHeader& header) {
  const auto start_of = [&](std::int64_t at) -> std::uint64_t {
    return index.offsets.empty() ? at * header.image_bytes() : index.offsets[at];
  };
  return {index.first_byte + start_of(row), start_of(row + 1) - start_of(row), index.labels[row],
          index.checksums.empty() ? std::nullopt : std::optional(index.checksums[row])};
}

IndexCache::IndexCache(const ShardFiles& files, const DatasetHeader& header, std::size_t most)
    : files_(files), header_(header), most_recent_bytes_(most / 8), states_(files.size()) {
  std::size_t least = 0;
  for (std::size_t shard = 0; shard < files.size(); ++shard) {
    const ShardEntry& entry = files.entry(shard);
    states_[shard].kept = entry.arrays.empty() ? &entry.parsed : nullptr;
    least += entry.samples * (entry.arrays.empty() ? 0 : entry.is_plain() ? 8 : 16);
  }
  fits_ = least <= most;
  room_ = fits_ ? static_cast<std::int64_t>(most) : 0;
}

void IndexCache::keep_only(std::size_t shards) {
  room_ = 0;
  reads_whole_ = true;
  least_recent_ = std::max(shards, least_recent_);
}

std::shared_ptr<const ShardIndex> IndexCache::index(std::size_t shard) const {
  State& state = states_[shard];
  if (state.kept != nullptr) {
    return borrowed(state.kept);
  }
  const std::scoped_lock lock(state.loading);
  Index index = state.recent.lock();
  if (index) {
    return index;
  }
  files_.with_file(shard, [&](const File& file) {
    index = std::make_shared<ShardIndex>(read_index(file, files_.entry(shard), header_));
    return true;
  });
  state.recent = index;
  state.is_checked = true;
  if (const auto bytes = static_cast<std::int64_t>(bytes_held_by(*index));
      room_ > 0 && room_.fetch_sub(bytes) >= bytes) {
    state.owner = index;
    state.kept = index.get();
  } else {
    hold(index);
  }
  return index;
}

void IndexCache::hold(const Index& index) const {
  const std::scoped_lock lock(mutex_);
  recent_bytes_ += bytes_held_by(*recent_.emplace_back(index));
  for (; recent_bytes_ > most_recent_bytes_ && recent_.size() > least_recent_;
       recent_.pop_front()) {
    recent_bytes_ -= bytes_held_by(*recent_.front());
  }
}

// A sample's checksum vouches for its label and its offsets, but not for its targets.
IndexCache::Index IndexCache::index_if_worthwhile(std::size_t shard) const {
  State& state = states_[shard];
  if (state.kept != nullptr || reads_whole_ || room_ > 0 ||
      (header_.task != Task::classes && !state.is_checked)) {
    return index(shard);
  }
  const std::scoped_lock lock(state.loading);
  return state.recent.lock();
}

SamplePlace IndexCache::place(std::size_t shard, std::int64_t row) const {
  const Index index = index_if_worthwhile(shard);
  return index ? SamplePlace::of(*index, row, header_) : read_place(shard, row);
}

SamplePlace IndexCache::read_place(std::size_t shard, std::int64_t row) const {
  const ShardEntry& entry = files_.entry(shard);
  const auto size = static_cast<std::int64_t>(header_.image_bytes());
  std::array<std::int64_t, 2> ends = {row * size, (row + 1) * size};
  std::int32_t label = 0;
  std::int32_t checksum = 0;
  files_.with_file(shard, [&](const File& file) {
    if (entry.arrays.contains("offsets")) {
      read_entries<std::int64_t>(file, entry, "offsets", row, ends);
    }
    read_entries(file, entry, "labels", row, std::span(&label, 1));
    read_entries(file, entry, "checksums", row, std::span(&checksum, 1));
    require_sound_index(file.path(), {.offsets = {ends.begin(), ends.end()}, .labels = {label}},
                        header_.classes.size(), entry.sample_bytes().bytes);
    return true;
  });
  return {entry.sample_bytes().offset + ends[0], static_cast<std::size_t>(ends[1] - ends[0]), label,
          checksum};
}

void IndexCache::targets(std::size_t shard, std::int64_t row, std::span<float> dense) const {
  if (const Index index = index_if_worthwhile(shard)) {
    spread_out(index->targets[row], dense);
    return;
  }
  files_.with_file(shard, [&](const File& file) {
    read_entries(file, files_.entry(shard), "targets", row * std::ssize(dense), dense);
    return true;
  });
}

}  // namespace convoy
