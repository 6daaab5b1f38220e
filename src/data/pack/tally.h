// Goes through a source's labels, and decodes nothing.
#pragma once

#include "data/pack/labels.h"

namespace convoy {

struct Tally {
  // Throws if a label is missing, unless such samples may be skipped.
  Tally(const Source& source, const PackOptions& options, const PackListener& listener);

  LabelCensus census;
  SplitCounts listed{};  // good or bad
  std::int64_t seen = 0;
  std::int64_t bad = 0;
  std::uint64_t hash = 0;  // of all splits, names and labels
};

}  // namespace convoy
