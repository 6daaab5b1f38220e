// Imports IDX files, the format of MNIST and Fashion-MNIST.
#pragma once

#include "base/file.h"
#include "data/source.h"

namespace convoy {

// Finds the files in or below `folder` by content, gzipped or not. Their names tell only the split.
Source import_idx(const Path& folder);

}  // namespace convoy
