// The end of packing: renames the finished shards from their temporary names.
#pragma once

#include <map>

#include "base/file.h"

namespace convoy {

using PendingShards = std::map<std::string, PendingFile>;  // by file name

// Gives the shards their names, unless that would lose others. Returns whether any was new.
bool publish_shards(const Path& folder, PendingShards pending);

}  // namespace convoy
