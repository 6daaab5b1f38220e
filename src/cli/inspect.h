// What `inspect` says of each kind of thing.
#pragma once

#include "base/file.h"
#include "cli/options.h"

namespace convoy {

void inspect_shards(const Path& folder, const Options& options);
void inspect_weights(const Path& path, const Options& options);
void inspect_run(const Path& folder, const Options& options);

}  // namespace convoy
