// Reads a source's labels as its task has them: as classes, as tags, or as numbers.
#pragma once

#include "data/pack/class_table.h"

namespace convoy {

// Throws if they cannot be that, or are probably wrong.
ClassTable make_target_table(const Source& source, std::span<const Label> labels,
                             const PackOptions& options, const PackListener& listener);

}  // namespace convoy
