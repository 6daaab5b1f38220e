#include "data/shards/staging.h"

#include <fmt/format.h>

namespace convoy {
namespace {

void copy_shard(const Path& from, const Path& to, const std::function<void()>& tick) {
  const File source = File::open(from);
  PendingFile pending(to);
  File copy = File::create(pending.temporary());
  std::vector<std::byte> block;
  for (std::uint64_t at = 0, size = source.size(); at < size; at += block.size(), tick()) {
    block.resize(std::min<std::uint64_t>(size - at, 8 << 20));
    source.read_at(at, block);
    copy.write(block);
  }
  pending.publish();
}

}  // namespace

Path stage_shards(const Dataset& data, const Path& place, const std::function<void()>& tick) {
  std::vector<Path> files;
  std::string identity = std::to_string(data.fingerprint());
  for (const Split& split : data.splits()) {
    for (const Path& path : split.files()) {
      files.push_back(path);
      identity += fmt::format(" {} {}", std::filesystem::file_size(path),
                              std::filesystem::last_write_time(path).time_since_epoch().count());
    }
  }
  Path folder = place / fmt::format("convoy-{:016x}", std::hash<std::string>{}(identity));
  make_writable_folder(folder, "choose another --stage-to");
  const File lock = await_lock(folder / ".lock", tick);
  remove_pending_files(folder);
  for (const Path& path : files) {
    if (!std::filesystem::exists(folder / path.filename())) {
      copy_shard(path, folder / path.filename(), tick);
    }
  }
  return folder;
}

}  // namespace convoy
