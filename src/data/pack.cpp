#include "data/pack.h"

#include <algorithm>
#include <fstream>
#include <map>

#include "base/error.h"
#include "data/dataset.h"
#include "data/hdf5_file.h"
#include "data/pixel_moments.h"

namespace convoy {
namespace {

// Calls use(pixels, labels) for each shard's worth of a split.
template <class Use>
void for_each_shard(const SourceSplit& split, const Shape& image, std::size_t capacity, Use use) {
  const PixelReader read = split.open_pixels();
  std::vector<std::uint8_t> pixels;
  for (std::span labels(split.labels); !labels.empty();) {
    const std::size_t count = std::min(capacity, labels.size());
    pixels.resize(count * image.elements());
    read(pixels);
    use(pixels, labels.first(count));
    labels = labels.subspan(count);
  }
}

bool same_bytes(const Path& a, const Path& b) {
  using Reader = std::istreambuf_iterator<char>;
  std::ifstream first(a, std::ios::binary);
  std::ifstream second(b, std::ios::binary);
  return std::equal(Reader(first), Reader(), Reader(second), Reader());
}

// Whether replacing `existing` with `fresh` could lose something. An unreadable shard holds
// nothing.
bool holds_other_samples(const Path& existing, const Path& fresh) {
  const ShardIndex ours = read_shard_index(fresh);
  try {
    const ShardIndex theirs = read_shard_index(existing);
    return theirs.checksums != ours.checksums || theirs.header.classes != ours.header.classes;
  } catch (const DamagedShard&) {
    return false;
  }
}

}  // namespace

PackOutcome pack(const Source& source, const Path& folder, std::int64_t shard_bytes) {
  make_writable_folder(folder, "choose another folder for the shards");
  const std::size_t capacity = std::max<std::int64_t>(shard_bytes / source.image.elements(), 1);
  const auto shards_of = [&](const SourceSplit& split) {
    return static_cast<int>(ceil_div(split.labels.size(), capacity));
  };

  PixelMoments moments(source.image.c);
  for_each_shard(source.splits.front(), source.image, capacity,
                 [&](const auto& pixels, auto /*labels*/) { moments.add(pixels); });
  ShardHeader header{source.image, source.classes, moments.normalisation()};
  const auto val = std::ranges::find(source.splits, "val", &SourceSplit::name);
  header.val_shards = val == source.splits.end() ? 0 : shards_of(*val);

  std::map<std::string, PendingFile> pending;
  for (const SourceSplit& split : source.splits) {
    header.shards = shards_of(split);
    ShardName name{split.name};
    for_each_shard(split, source.image, capacity, [&](const auto& pixels, auto labels) {
      const auto entry = pending.try_emplace(name.file_name(), folder / name.file_name()).first;
      write_shard(entry->second.temporary(), header, pixels, labels);
      ++name.number;
    });
  }

  for (const ShardName& name : list_shards(folder)) {
    const Path existing = folder / name.file_name();
    const auto fresh = pending.find(name.file_name());
    if (fresh == pending.end() || holds_other_samples(existing, fresh->second.temporary())) {
      throw InputError(
          "{} belongs to another dataset; pack into an empty folder, or remove the old shards",
          existing.string());
    }
    if (same_bytes(existing, fresh->second.temporary())) {
      pending.erase(fresh);
    }
  }
  for (auto& [name, file] : pending) {
    file.publish();
  }
  return pending.empty() ? PackOutcome::already_there : PackOutcome::written;
}

}  // namespace convoy
