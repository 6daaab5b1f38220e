#include "run/setup/data_cache.h"

#include <sys/stat.h>

#include "data/shards/dataset.h"
#include "datasets/tree.h"
#include "run/launch/cores.h"
#include "run/setup/packing.h"

namespace convoy {
namespace {

// It changes when a file of the source does. What trains beside the source writes no such files.
std::size_t signature_of(const Path& source, const std::function<void()>& tick) {
  std::size_t hash = 0;
  const auto add = [&](const Path& path) {
    struct stat facts{};
    ::stat(path.c_str(), &facts);
    hash =
        std::hash<std::string>{}(fmt::format("{} {} {} {}.{}", hash, path.string(), facts.st_size,
                                             facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec));
    tick();
  };
  if (!std::filesystem::is_directory(source)) {
    add(source);
    return hash;
  }
  Tree(source).walk("", [&](const std::string& folder, const Listing& listing) {
    for (const std::string& name : listing.files) {
      const Path path = source / folder / name;
      const Path kind = path.extension();
      if (kind != ".safetensors" && kind != ".jsonl" && kind != ".toml" && kind != ".log" &&
          !ShardName::parse(name)) {
        add(path);
      }
    }
  });
  return hash;
}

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
  return std::filesystem::is_directory(data, ignored)
             ? list_shards(data).empty() && !std::filesystem::is_empty(data, ignored)
             : std::filesystem::exists(data, ignored);
}

Path pack_into_cache(const Path& given, Path cache, const Environment& environment, Logger& logger,
                     const std::function<void()>& tick) {
  const Path home = cache_folder(environment);
  if (home.empty() && cache.empty()) {
    throw InputError(
        "{} is not packed, and there is no home to pack it into; give --data-cache DIR",
        given.string());
  }
  const Path source = std::filesystem::canonical(given);
  cache = cache.empty() ? home / "data" : cache;
  Path folder = std::filesystem::absolute(cache) /
                fmt::format("{}-{:016x}", source.filename().string(), signature_of(source, tick));
  const auto is_packed = [&] {
    return std::filesystem::exists(folder / ShardName{"train"}.file_name());
  };
  if (!is_packed()) {
    make_writable_folder(cache, "give --data-cache a folder that all nodes share");
    const File lock =
        await_lock(folder.string() + ".lock", tick);  // a sweep's jobs all start at once
    if (!is_packed()) {
      logger.info(given.string() +
                  " is not shards, so it is packed now, once, as `convoy pack` would");
      logger.info(import_and_pack(source, folder, {.tick = tick}, {.threads = count_cpus()}, logger)
                      .summary);
      return folder;
    }
  }
  logger.info(fmt::format("{} is packed in {}", given.string(), folder.string()));
  return folder;
}

}  // namespace convoy
