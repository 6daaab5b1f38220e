// What --drop-path and --dropout add to a graph. A probability of zero adds nothing.
#pragma once

#include "compiler/graph/graph.h"

namespace convoy {

// A residual block that has no sum still counts for the others' probabilities, as in timm.
inline constexpr int kNoSum = -1;

// Before each block's sum, with a probability that rises evenly from zero at the first block. It
// reaches `probability` at the last, or else would at one more.
void add_drop_path(Graph& graph, const std::vector<int>& sums, double probability, bool reaches);

// Before the classifier of a finished graph, in place of a dropout that is there.
void add_dropout(Graph& graph, double probability);

}  // namespace convoy
