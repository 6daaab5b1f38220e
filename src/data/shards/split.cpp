#include "data/shards/split.h"

#include <algorithm>
#include <numeric>

#include "data/shards/format_1.h"

namespace convoy {
namespace {

constexpr std::uint64_t kScanBytes = std::uint64_t{16} << 20;

}  // namespace

Split::Store::Store(const Path& folder, std::shared_ptr<Manifest> whole,
                    std::span<const ShardEntry> entries, std::size_t index_bytes)
    : manifest(std::move(whole)),
      files(folder, entries),
      indexes(files, manifest->header, index_bytes),
      is_plain(entries.front().is_plain()) {
  for (std::size_t shard = 0; const ShardEntry& entry : entries) {
    if (entry.is_plain() != is_plain) {
      throw DamagedShard(files.path(shard), "only some of the split's shards have /images");
    }
    samples += entry.samples;
    bytes += !entry.arrays.empty() ? entry.sample_bytes().bytes
             : is_plain            ? entry.samples * manifest->header.image_bytes()
                                   : entry.parsed.offsets.back();
    ++shard;
  }
}

Split::Split(const Path& folder, const std::shared_ptr<Manifest>& manifest, const std::string& name,
             std::size_t index_bytes)
    : name_(name),
      store_(std::make_shared<Store>(folder, manifest, manifest->shards_of(name), index_bytes)) {
  find_census(name);
}

void Split::find_census(const std::string& key) {
  std::map<std::string, Census>& known = store_->manifest->censuses;
  if (!known.contains(key)) {
    known[key] = take_census(
        header(), shards().size(), [&](std::size_t shard) { return indexes().index(shard); },
        choice_);
  }
  census_ = &known.at(key);
  ends_.resize(shards().size());
  for (std::size_t shard = 0; shard < ends_.size(); ++shard) {
    ends_[shard] = choice_.fold < 0 ? shards().entry(shard).samples : census_->samples.at(shard);
  }
  std::inclusive_scan(ends_.begin(), ends_.end(), ends_.begin());
}

Split Split::of_fold(int fold, bool held_out) const {
  Split view = *this;
  view.name_ = held_out ? "val" : name_;
  view.choice_ = {fold, held_out};
  view.members_ = std::make_shared<std::deque<Members>>(shards().size());
  view.find_census(fmt::format("{}fold {}", held_out ? "" : "all but ", fold));
  if (view.size() == 0) {
    throw DamagedShard(shards().path(0), fmt::format("fold {} has no samples, or all", fold));
  }
  return view;
}

bool Split::has_checksums() const {
  return std::ranges::all_of(store_->manifest->shards, [](const ShardEntry& entry) {
    return !entry.arrays.empty() || !entry.parsed.checksums.empty();
  });
}

std::vector<Path> Split::files() const {
  std::vector<Path> paths(shards().size());
  for (std::size_t shard = 0; shard < paths.size(); ++shard) {
    paths[shard] = shards().path(shard);
  }
  return paths;
}

std::size_t Split::shard_of(std::int64_t sample) const {
  return std::ranges::upper_bound(ends_, sample) - ends_.begin();
}

Split::Row Split::row_of(std::int64_t sample) const {
  const std::size_t shard = shard_of(sample);
  const std::int64_t place = sample - (shard == 0 ? 0 : ends_[shard - 1]);
  if (!members_) {
    return {shard, place};
  }
  auto& [listing, rows] = (*members_)[shard];
  const std::scoped_lock lock(listing);
  if (rows.empty()) {
    const auto index = indexes().index(shard);
    for (std::uint32_t row = 0; row < index->labels.size(); ++row) {
      if (choice_.takes(*index, row)) {
        rows.push_back(row);
      }
    }
    rows.shrink_to_fit();
  }
  return {shard, rows.at(place)};
}

std::int32_t Split::label(std::int64_t sample) const {
  const auto [shard, row] = row_of(sample);
  return indexes().place(shard, row).label;
}

void Split::targets(std::int64_t sample, std::span<float> dense) const {
  const auto [shard, row] = row_of(sample);
  indexes().targets(shard, row, dense);
}

void Split::for_each_label(
    const std::function<void(std::int64_t, std::int32_t, TargetRow)>& use) const {
  std::int64_t sample = 0;
  for (std::size_t shard = 0; shard < shards().size(); ++shard) {
    const auto index = indexes().index(shard);
    for (std::size_t row = 0; row < index->labels.size(); ++row) {
      if (choice_.takes(*index, row)) {
        use(sample++, index->labels[row], index->targets[row]);
      }
    }
  }
}

std::string Split::name_of(std::int64_t sample) const {
  const Row at = row_of(sample);
  const ShardEntry& entry = shards().entry(at.shard);
  const std::scoped_lock lock(store_->naming);
  std::vector<std::string>& names = store_->names;
  if (store_->named != at.shard) {
    names = entry.arrays.empty() ? names_of_format_1(shards().path(at.shard))
            : entry.arrays.contains("names")
                ? read_sample_names(File::open(shards().path(at.shard)), entry)
                : std::vector<std::string>();
    store_->named = at.shard;
  }
  if (at.row < std::ssize(names) && !names[at.row].empty()) {
    return names[at.row];
  }
  for (std::size_t shard = 0; members_ && shard <= at.shard; ++shard) {
    sample = shard == 0 ? at.row : sample + shards().entry(shard - 1).samples;  // among all folds
  }
  return std::to_string(sample);
}

template <class Room>
StoredSample Split::read_into(std::int64_t sample, const Room& room) const {
  const Row at = row_of(sample);
  StoredSample stored{.sample = sample, .is_sound = false};
  // The second time, its place no longer comes from a damaged copy either.
  for (int attempt = 0; attempt < 2 && !stored.is_sound; ++attempt) {
    const SamplePlace place = indexes().place(at.shard, at.row);
    const std::span<std::uint8_t> bytes = room(place.size);
    shards().with_file(at.shard, [&](const File& file) {
      file.read_at(place.offset, std::as_writable_bytes(bytes));
      stored = {sample, place.label, bytes, place.matches(bytes)};
      return stored.is_sound;
    });
  }
  check(stored);
  return stored;
}

std::int32_t Split::read(std::int64_t sample, std::span<std::uint8_t> pixels) const {
  return read_into(sample, [&](std::size_t /*size*/) { return pixels; }).label;
}

StoredSample Split::fetch(std::int64_t sample, Bytes& buffer) const {
  return read_into(sample, [&](std::size_t size) {
    buffer.resize(std::max(buffer.size(), size));
    return std::span(buffer).first(size);
  });
}

void Split::scan(std::int64_t first, std::int64_t end, Bytes& buffer,
                 const std::function<void(const StoredSample&)>& use) const {
  std::vector<SamplePlace> places;
  std::vector<StoredSample> run;
  for (; first < end; first += std::ssize(run)) {
    const auto [shard, first_row] = row_of(first);
    const auto index = indexes().index(shard);
    const auto span_to = [&](const SamplePlace& last) {
      return last.offset + last.size - places.front().offset;
    };
    places.clear();
    // One read passes over other folds' samples too.
    for (auto row = first_row; first + std::ssize(places) < std::min(end, ends_[shard]); ++row) {
      const SamplePlace place = SamplePlace::of(*index, row, header());
      if (!places.empty() && span_to(place) > kScanBytes) {
        break;
      }
      if (choice_.takes(*index, row)) {
        places.push_back(place);
      }
    }
    buffer.resize(std::max<std::size_t>(buffer.size(), span_to(places.back())));
    const std::span block = std::span(buffer).first(span_to(places.back()));
    shards().with_file(shard, [&](const File& file) {
      file.read_at(places.front().offset, std::as_writable_bytes(block));
      run.clear();
      for (const SamplePlace& place : places) {
        const ByteSpan bytes = block.subspan(place.offset - places.front().offset, place.size);
        run.push_back({first + std::ssize(run), place.label, bytes, place.matches(bytes)});
      }
      return std::ranges::all_of(run, &StoredSample::is_sound);
    });
    std::ranges::for_each(run, std::cref(use));
  }
}

void Split::check(const StoredSample& stored) const {
  if (!stored.is_sound) {
    damaged(stored.sample, "does not match its checksum");
  }
}

void Split::check_frames() const {
  for (std::size_t shard = 0; shard < shards().size(); ++shard) {
    if (const ShardEntry& entry = shards().entry(shard); !entry.arrays.empty()) {
      check_frame(File::open(shards().path(shard)), entry);
    }
  }
}

void Split::damaged(std::int64_t sample, const std::string& fault) const {
  const auto [shard, row] = row_of(sample);
  shards().give_up_on(shard, fmt::format("sample {} {}", row, fault));
}

}  // namespace convoy
