// A graph for readers that do not know model files: every node, with nothing left to a default.
#pragma once

#include "compiler/graph/graph.h"

namespace convoy {

// As TOML. docs/formats.md describes it.
std::string spelled_out(const Graph& network);

}  // namespace convoy
