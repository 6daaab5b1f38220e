// Importing a source and packing it, with progress and notes, for `pack` and for `train`.
#pragma once

#include "base/logger.h"
#include "data/pack/pack.h"
#include "datasets/import.h"

namespace convoy {

struct PackResult {
  Path folder;
  bool written = false;                                    // or else it was all there already
  std::array<std::int64_t, kSplitNames.size()> samples{};  // in train, val and test
  std::vector<std::string> classes;
  std::string summary;  // for people
};

// `import.tick` is called throughout. The shards are as private as the files that it reads.
PackResult import_and_pack(const Path& source, const Path& folder, ImportOptions import,
                           PackOptions options, Logger& logger);

// "28x28x1", or "20-500 x 32-640 x 3".
std::string describe_images(const ShardHeader& header);

}  // namespace convoy
