// Packs a source that was given in place of shards, once for all jobs that train on it.
#pragma once

#include <functional>

#include "base/file.h"
#include "cli/options.h"

namespace convoy {

// Where the folder of a user's cached files is; empty if there is no home.
Path cache_folder(const Environment& environment);

bool is_unpacked_source(const Path& data);

// Returns the folder of its shards.
Path pack_into_cache(const Path& given, const Options& options, const Environment& environment,
                     const std::function<void()>& tick);

}  // namespace convoy
