#include "data/pack/publish.h"

#include <algorithm>
#include <fstream>

#include "base/overwriting.h"
#include "data/shards/dataset.h"
#include "data/shards/hdf5_file.h"

namespace convoy {
namespace {

bool same_bytes(const Path& a, const Path& b) {
  using Reader = std::istreambuf_iterator<char>;
  std::ifstream first(a, std::ios::binary);
  std::ifstream second(b, std::ios::binary);
  return std::equal(Reader(first), Reader(), Reader(second), Reader());
}

// Whether a file that cannot be read is this shard with some bytes changed, or cut short.
bool is_wreck_of(const Path& wreck, const Path& fresh) {
  using Reader = std::istreambuf_iterator<char>;
  std::ifstream first(wreck, std::ios::binary);
  std::ifstream second(fresh, std::ios::binary);
  return File::open(wreck).size() == File::open(fresh).size() ||
         std::mismatch(Reader(first), Reader(), Reader(second), Reader()).first == Reader();
}

// Whether replacing `existing` with `fresh` could lose something.
bool holds_other_samples(const Path& existing, const Path& fresh) {
  const Shard ours = read_shard(fresh);
  try {
    const Shard theirs = read_shard(existing);
    return theirs.index.checksums != ours.index.checksums ||
           theirs.header.classes != ours.header.classes;
  } catch (const DamagedShard&) {
    return !is_wreck_of(existing, fresh);
  }
}

}  // namespace

bool publish_shards(const Path& folder, PendingShards pending) {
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
    } else {
      const auto is_this_shard = [](const Path& /*path*/) { return true; };
      claim_for_writing(existing, {}, is_this_shard, "pack into an empty folder");
    }
  }
  // Without this one the folder is no dataset.
  auto keystone = pending.extract(ShardName{"train"}.file_name());
  for (auto& [name, file] : pending) {
    file.publish();
  }
  if (keystone) {
    keystone.mapped().publish();
  }
  return keystone || !pending.empty();
}

}  // namespace convoy
