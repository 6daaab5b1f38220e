// Importing and packing with progress and notes on standard error, for `pack` and for `train`.
#pragma once

#include "datasets/import.h"
#include "pack/pack.h"

namespace convoy {

// Returns a line that says what the folder holds. `import.tick` is called throughout.
std::string pack_aloud(const Path& source, const Path& folder, ImportOptions import,
                       const PackOptions& options);

// "28x28x1", or "20-500 x 32-640 x 3".
std::string describe_images(const ShardHeader& header);

}  // namespace convoy
