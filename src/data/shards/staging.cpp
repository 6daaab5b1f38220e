#include "data/shards/staging.h"

#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/cgroup.h"
#include "base/container.h"
#include "base/lease.h"
#include "base/privacy.h"
#include "base/text.h"

namespace convoy {
namespace {

// Reads the file, and writes it to `copy` unless that is null.
std::string hash_file(const Path& path, File* copy, const std::function<void()>& tick) {
  const File file = File::open(path);
  std::vector<std::byte> block;
  std::uint64_t hash = 0;
  for (std::uint64_t at = 0, size = file.size(); at < size; at += block.size(), tick()) {
    block.resize(std::min<std::uint64_t>(size - at, 8 << 20));
    file.read_at(at, block);
    hash = XXH3_64bits_withSeed(block.data(), block.size(), hash);
    if (copy != nullptr) {
      copy->write(block);
    }
  }
  return fmt::format("{:016x}", hash);
}

Path hash_path(const Path& copy) {
  return copy.parent_path() / fmt::format(".{}.xxh3", copy.filename().string());
}

void copy_shard(const Path& from, const Path& to, const std::function<void()>& tick) {
  PendingFile pending(to);
  File copy = File::create_private(pending.temporary());
  write_file(hash_path(to), hash_file(from, &copy, tick));
  pending.publish();
}

// A large split's checksums find damage as it is read.
bool is_whole(const Split& split, const Path& original, const Path& copy,
              const std::function<void()>& tick) {
  return path_exists(copy) && File::open(copy).size() == File::open(original).size() &&
         ((!Dataset::is_small(split) && split.has_checksums()) ||
          hash_file(copy, nullptr, tick) == read_text_if_any(hash_path(copy)));
}

// Refuses a place that would be too small however often the job were started.
void require_room(const Path& place, std::uint64_t bytes) {
  struct statfs system{};
  ::statfs(place.c_str(), &system);
  if (const std::uint64_t size = system.f_blocks * system.f_frsize; size > 0 && bytes > size) {
    throw InputError("the shards take {}, and the disk of {} has {}; choose another --stage-to",
                     human_bytes(bytes), place.string(), human_bytes(size));
  }
  if (system.f_type == TMPFS_MAGIC && bytes > memory_limit() / 2) {
    throw InputError(
        "{} is kept in memory, and the shards would take {} of the job's {}; give --stage-to a "
        "folder on a disk",
        place.string(), human_bytes(bytes), human_bytes(memory_limit()));
  }
}

void copy_missing(const Dataset& data, const Path& folder, const std::function<void()>& tick) {
  const std::unique_ptr<Lease> lease = Lease::await(folder / ".lock", tick);
  remove_pending_files(folder);
  std::vector<Path> missing;
  std::uint64_t bytes = 0;
  for (const Split& split : data.splits()) {
    for (const Path& path : split.files()) {
      if (const Path copy = folder / path.filename(); !is_whole(split, path, copy, tick)) {
        ::unlink(copy.c_str());
        bytes += File::open(missing.emplace_back(path)).size();
      }
    }
  }
  if (const std::uint64_t free = std::filesystem::space(folder).available; bytes > free) {
    throw Error("they take {}, and {} is free", human_bytes(bytes), human_bytes(free));
  }
  for (const Path& path : missing) {
    retrying([&] { copy_shard(path, folder / path.filename(), tick); });
  }
}

}  // namespace

void stage_shards(Dataset& data, const Path& place, Logger& logger,
                  const std::function<void()>& tick) {
  constexpr const char* kRemedy = "choose another --stage-to";
  std::string identity = fmt::format("{} {}", ::geteuid(), data.fingerprint());
  std::uint64_t bytes = 0;
  for (const Path& path : data.files()) {
    const struct stat facts = File::open(path).facts();
    identity +=
        fmt::format(" {} {}.{}", facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
    bytes += facts.st_size;
  }
  if (struct statfs system{}; ::statfs(place.c_str(), &system) == 0 &&
                              (system.f_flags & ST_RDONLY) != 0 && !in_container()) {
    throw NodeFault("the disk of {} is read-only, as a failing one becomes; check this node, or {}",
                    place.string(), kRemedy);
  }
  try {
    make_writable_folder(place, kRemedy);
    require_room(place, bytes);
    const Path folder = make_private_folder(
        place, fmt::format("convoy-{:016x}", XXH3_64bits(identity.data(), identity.size())),
        kRemedy);
    copy_missing(data, folder, tick);
    for (Split& split : data.splits()) {
      split.use_copies_in(folder);
    }
  } catch (const Error& error) {
    if (exit_status(error) != kExitFailed) {
      throw;
    }
    logger.warning(fmt::format("the shards are read where they are, and not from {}: {}",
                               place.string(), error.what()));
  }
}

}  // namespace convoy
