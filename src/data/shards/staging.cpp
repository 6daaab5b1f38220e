#include "data/shards/staging.h"

#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

#include <cmath>
#include <set>

#include "base/cgroup.h"
#include "base/container.h"
#include "base/in_order.h"
#include "base/lease.h"
#include "base/privacy.h"
#include "base/text.h"

namespace convoy {
namespace {

constexpr int kCopiers = 4;  // InOrder has twice as many under way

struct Needed {
  const Split* split;
  std::size_t shard;

  Path path() const { return split->shards().path(shard); }
  std::uint64_t bytes() const {
    const ShardEntry& entry = split->shards().entry(shard);
    return entry.arrays.empty() ? File::open(path()).size() : entry.bytes;
  }
};

std::vector<Needed> needed_for(const Dataset& data, const StagingRequest& request) {
  std::vector<Needed> needed;
  std::set<Path> seen;  // folds share their files
  const auto add = [&](const Split& split, std::size_t first, std::size_t end) {
    for (Needed own{&split, first}; own.shard < end; ++own.shard) {
      if (seen.insert(own.path()).second) {
        needed.push_back(own);
      }
    }
  };
  for (const auto& [first, end] : request.runs) {
    add(data.train(), data.train().shard_of(first), data.train().shard_of(end - 1) + 1);
  }
  for (const Split& split : data.splits()) {
    add(split, 0, request.runs.empty() ? split.shards().size() : 0);
  }
  return needed;
}

// The same for all folds of the same files.
std::string folder_name_for(const Dataset& data) {
  std::string identity = std::to_string(::geteuid());
  for (const ShardEntry& entry : data.manifest().shards) {
    identity += fmt::format(" {} {}", entry.bytes, entry.frame_checksum);
  }
  if (data.manifest().shards.front().arrays.empty()) {  // format 1 has no such checksums
    identity += std::to_string(data.fingerprint());
    for (const Path& path : data.files()) {
      const struct stat facts = File::open(path).facts();
      identity +=
          fmt::format(" {} {}.{}", facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
    }
  }
  return fmt::format("convoy-{:016x}", XXH3_64bits(identity.data(), identity.size()));
}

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
bool is_whole(const Needed& needed, const Path& copy, const std::function<void()>& tick) {
  return path_exists(copy) && File::open(copy).size() == needed.bytes() &&
         ((!Dataset::is_small(*needed.split) && needed.split->has_checksums()) ||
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

void copy_missing(std::span<const Needed> needed, const Path& folder,
                  const std::function<void()>& tick) {
  const std::unique_ptr<Lease> lease = Lease::await(folder / ".lock", tick);
  remove_pending_files(folder);
  std::vector<Path> missing;
  std::uint64_t bytes = 0;
  for (const Needed& own : needed) {
    if (const Path copy = folder / own.path().filename(); !is_whole(own, copy, tick)) {
      ::unlink(copy.c_str());
      missing.push_back(own.path());
      bytes += own.bytes();
    }
  }
  if (const std::uint64_t free = std::filesystem::space(folder).available; bytes > free) {
    throw Error("they take {}, and {} is free", human_bytes(bytes), human_bytes(free));
  }
  InOrder<bool> copiers(kCopiers, [](bool /*done*/) {});
  for (const Path& path : missing) {
    copiers.add([&] {
      retrying([&] { copy_shard(path, folder / path.filename(), tick); });
      return true;
    });
  }
  copiers.finish();
}

}  // namespace

Path stage_shards(const Dataset& data, const StagingRequest& request, Logger& logger,
                  const std::function<void()>& tick) {
  constexpr const char* kRemedy = "choose another --stage-to";
  const Path& place = request.place;
  std::vector<Needed> needed = needed_for(data, request);
  std::ranges::rotate(
      needed, needed.begin() +
                  std::llround(std::floor(request.start * static_cast<double>(needed.size()))));
  std::uint64_t bytes = 0;
  for (const Needed& own : needed) {
    bytes += own.bytes();
  }
  if (struct statfs system{}; ::statfs(place.c_str(), &system) == 0 &&
                              (system.f_flags & ST_RDONLY) != 0 && !in_container()) {
    throw NodeFault("the disk of {} is read-only, as a failing one becomes; check this node, or {}",
                    place.string(), kRemedy);
  }
  try {
    make_writable_folder(place, kRemedy);
    require_room(place, bytes);
    Path folder = make_private_folder(place, folder_name_for(data), kRemedy);
    copy_missing(needed, folder, tick);
    return folder;
  } catch (const Error& error) {
    if (exit_status(error) != kExitFailed) {
      throw;
    }
    logger.warning(fmt::format("the shards are read where they are, and not from {}: {}",
                               place.string(), error.what()));
    return {};
  }
}

void use_staged_shards(const Dataset& data, const StagingRequest& request, const Path& folder) {
  for (const Needed& own : needed_for(data, request)) {
    own.split->shards().use_copy(own.shard, folder / own.path().filename());
  }
}

}  // namespace convoy
