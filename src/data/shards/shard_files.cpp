#include "data/shards/shard_files.h"

#include <unistd.h>

namespace convoy {

ShardFiles::ShardFiles(Path folder, std::span<const ShardEntry> entries)
    : folder_(std::move(folder)), entries_(entries), states_(entries.size()) {}

std::int64_t ShardFiles::most_open() {
  constexpr std::int64_t kSpareFiles = 256;  // for sockets, libraries and the run's folder
  const std::int64_t limit = raise_open_file_limit();
  return limit - std::min(limit / 2, kSpareFiles);
}

void ShardFiles::use_copy(std::size_t shard, const Path& copy) {
  states_[shard].copy_path = copy;
  states_[shard].has_copy = true;
}

bool ShardFiles::read_from(std::size_t shard, bool is_copy, const Reader& read) const {
  State& state = states_[shard];
  Handle& handle = is_copy ? state.copy : state.original;
  if (handle.open == nullptr) {
    std::unique_lock lock(state.opening);
    if (handle.open == nullptr) {
      File file = open_shard(is_copy ? state.copy_path : path(shard), entry(shard));
      // Opening a file costs a round trip to a shared file system's one server for names.
      if (file.descriptor() >= most_open_) {
        lock.unlock();
        return read(file);
      }
      handle.file = std::make_unique<File>(std::move(file));
      handle.open = handle.file.get();
    }
  }
  return read(*handle.open);
}

void ShardFiles::try_files(std::size_t shard, const Reader& read) const {
  if (State& state = states_[shard]; state.has_copy) {
    try {
      if (read_from(shard, true, read)) {
        return;
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the original takes over
    }
    if (state.has_copy.exchange(false)) {
      ::unlink(state.copy_path.c_str());
    }
  }
  try {
    read_from(shard, false, read);
  } catch (const InputError&) {
    if (disposable_) {
      give_up_on(shard, "it is cut short, changed, or gone");
    }
    throw;
  }
}

void ShardFiles::give_up_on(std::size_t shard, const std::string& fault) const {
  if (!disposable_) {
    throw DamagedShard(path(shard), fault);
  }
  ::unlink(path(shard).c_str());
  throw Error("the cached {} is damaged: {}; the same command packs it again, and goes on",
              path(shard).string(), fault);
}

}  // namespace convoy
