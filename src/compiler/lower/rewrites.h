// The passes that fuse nodes. They run before differentiation, since what forward saves depends on
// them. Each matches a pattern across values that nothing else takes, and but for a gate's within
// one block.
#pragma once

#include <string>
#include <vector>

#include "compiler/plan/state_layout.h"

namespace convoy {

// One place where a rewrite applies.
struct RewriteSite {
  std::string rewrite;
  Graph block;  // its plain nodes alone
  bool raced;   // whether it does more arithmetic or meets more often, and so might be slower
};

// As the log and --bar-engine have them.
std::vector<std::string> rewrite_names();

// With the rewrites that the config asks for, and does not bar.
Graph rewritten(Graph graph, const StepConfig& config);

// The places where they change what forward saves. No node is in two of them.
std::vector<RewriteSite> rewrite_sites(Graph graph, const StepConfig& config);

}  // namespace convoy
