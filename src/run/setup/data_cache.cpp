#include "run/setup/data_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/lease.h"
#include "base/privacy.h"
#include "data/shards/dataset.h"
#include "data/shards/manifest.h"
#include "datasets/file_kind.h"
#include "datasets/tree.h"
#include "run/setup/packing.h"

namespace convoy {
namespace {

// It changes when a file of the source does, or the way of reading them.
class Signature {
 public:
  Signature(const Path& source, const Viewing& viewing, const CacheReading& reading,
            const std::function<void()>& tick)
      : tick_(tick),
        hash_(std::hash<std::string>{}(
            fmt::format("{} {} {}{}{}", ::geteuid(), kShardFormat, PixelFormat{viewing}.as_json(),
                        reading.skips_bad ? " skipping" : "",
                        reading.task == Task::classes ? "" : name_of(reading.task)))) {
    if (is_folder(source)) {
      add_folder(source);
      return;
    }
    add(source);
    if (kind_of(source.filename(), Blob(source)) == FileKind::table) {
      add_listed_files(source, reading);
    }
  }

  std::size_t value() const { return hash_; }

 private:
  // What trains beside the source writes these, and no dataset has them.
  static bool is_from_training(const Path& name) {
    constexpr std::string_view kEndings[] = {".safetensors", ".toml", ".log", ".out", ".html"};
    return std::ranges::count(kEndings, name.extension().string()) > 0 || ShardName::parse(name) ||
           name == kManifestFile;
  }

  void add_folder(const Path& source) {
    Tree(source).walk("", [&](const std::string& folder, const Listing& listing) {
      for (const std::string& name : listing.files) {
        if (!is_from_training(name)) {
          add(source / folder / name);
        }
      }
    });
  }

  void add_listed_files(const Path& table, const CacheReading& reading) try {
    import_source(table, {.task = reading.task, .tick = tick_})
        .list([&](const SourceSample& sample) {
          const auto* blob = std::get_if<Blob>(&sample.content);
          add(blob != nullptr ? blob->path() : Path());
        });
  } catch (const Ambiguity&) {  // NOLINT(bugprone-empty-catch): packing tells of it, with commands
  }

  void add(const Path& path) {
    struct stat facts{};
    if (::stat(path.c_str(), &facts) != 0 && path_exists(path)) {  // which waits out a fault
      ::stat(path.c_str(), &facts);
    }
    hash_ = std::hash<std::string>{}(fmt::format("{} {} {} {} {}.{}", hash_, path.string(),
                                                 facts.st_size, facts.st_mode, facts.st_mtim.tv_sec,
                                                 facts.st_mtim.tv_nsec));
    tick_();
  }

  const std::function<void()>& tick_;
  std::size_t hash_;
};

}  // namespace

Path cache_folder(const Environment& environment) {
  if (const Path cache = environment.text("XDG_CACHE_HOME"); !cache.empty()) {
    return cache / "convoy";
  }
  const Path home = environment.text("HOME");
  return home.empty() ? "" : home / ".cache/convoy";
}

bool is_unpacked_source(const Path& data) {
  std::error_code ignored;
  return is_folder(data)
             ? list_shards(data).empty() && !path_exists(data / kManifestFile) &&
                   !path_exists(data / kPartsFolder) && !std::filesystem::is_empty(data, ignored)
             : path_exists(data);
}

bool is_whole_cache(const Path& folder, const std::function<void()>& tick) try {
  Dataset(folder, Dataset::Splits::all, tick).check_if_small(0, 1);
  return is_own(folder);
} catch (const InputError&) {
  return false;
}

Path pack_into_cache(const Path& given, Path cache, const CacheReading& reading,
                     const Environment& environment, Logger& logger,
                     const std::function<void()>& tick) {
  const Path home = cache_folder(environment);
  if (home.empty() && cache.empty()) {
    throw InputError(
        "{} is not packed, and there is no home to pack it into; give --data-cache DIR",
        given.string());
  }
  const Path source = std::filesystem::canonical(given);
  cache = cache.empty() ? home / "data" : cache;
  Viewing viewing = reading.viewing;
  viewing.alpha =
      viewing.alpha == Alpha::blend ? Alpha::automatic : viewing.alpha;  // as it mostly comes to
  Path folder = make_private_folder(std::filesystem::absolute(cache),
                                    fmt::format("{}-{:016x}", source.filename().string(),
                                                Signature(source, viewing, reading, tick).value()),
                                    "give --data-cache a folder that all nodes share");
  if (!is_whole_cache(folder, tick)) {
    const auto lease = Lease::await(folder / ".lock", tick);  // a sweep's jobs all start at once
    if (!is_whole_cache(folder, tick)) {
      const std::vector<ShardName> damaged = list_shards(folder);
      for (const ShardName& name : damaged) {
        std::filesystem::remove(folder / name.file_name());
      }
      logger.info(damaged.empty()
                      ? given.string() +
                            " is not shards, so it is packed now, once, as `convoy pack` would"
                      : folder.string() + " is not whole, so it is packed again");
      PackSpec spec;
      spec.source = source;
      spec.folder = source.stem() += "-shards";
      if (reading.skips_bad) {
        spec.skip_bad = true;
      }
      if (reading.task != Task::classes) {
        spec.classes.task = reading.task;
      }
      if (!reading.accepted.empty()) {
        spec.classes.accept = reading.accepted;
      }
      logger.info(import_and_pack(spec, logger, {folder, reading.viewing, tick}).summary);
      return folder;
    }
  }
  logger.info(fmt::format("{} is packed in {}", given.string(), folder.string()));
  return folder;
}

}  // namespace convoy
