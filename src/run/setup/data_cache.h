// Packs a source that was given in place of shards, once for all jobs that train on it.
#pragma once

#include <functional>

#include "base/environment.h"
#include "base/file.h"
#include "base/logger.h"
#include "base/task.h"
#include "data/image/pixel_format.h"

namespace convoy {

// Where the folder of a user's cached files is; empty if there is no home.
Path cache_folder(const Environment& environment);

bool is_unpacked_source(const Path& data);

// As far as a moment's look can tell.
bool is_whole_cache(const Path& folder, const std::function<void()>& tick);

// How a source is read for weights that exist.
struct CacheReading {
  Viewing viewing{.alpha = Alpha::automatic};
  std::vector<std::string> accepted;  // as for --accept
  bool skips_bad = false;
  Task task = Task::classes;
};

// Returns the folder of its shards, which is this user's alone.
// An empty `cache` stands for the user's own.
Path pack_into_cache(const Path& given, Path cache, const CacheReading& reading,
                     const Environment& environment, Logger& logger,
                     const std::function<void()>& tick);

}  // namespace convoy
