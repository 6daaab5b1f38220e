// The stack machine of Python's pickle format, which here only builds nodes.
#pragma once

#include "base/pickle.h"

namespace convoy {

// Returns the index of the top node, and leaves in `file` what follows the pickle.
std::size_t run_pickle(ByteSpan& file, std::size_t most_nodes, std::vector<Pickle::Node>& nodes);

}  // namespace convoy
