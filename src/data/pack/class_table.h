// One table of classes for all splits.
#pragma once

#include "data/pack/labels.h"

namespace convoy {

// What each of a source's labels comes to.
struct ClassTable {
  std::vector<std::string> names;     // of the classes, tags or targets
  std::vector<std::int32_t> indices;  // which are 0 unless they are classes
  TargetRows targets;                 // and this is empty if they are
};

ClassTable make_class_table(const Source& source, std::span<const Label> labels,
                            const PackOptions& options, const PackListener& listener);

// For labels that are no indices.
void require_no_first_label(const PackOptions& options);

}  // namespace convoy
