// Shows that a rewritten block computes what its plain twin does, on the device that will run it.
#pragma once

#include "compiler/plan/state_layout.h"
#include "compiler/runtime/backend.h"

namespace convoy {

// One for each distinct block that the config rewrites, at any of its sizes. They must not outlive
// the back end.
std::vector<RewriteProof> rewrite_proofs(Backend& backend, const Graph& network,
                                         const StepConfig& config);

}  // namespace convoy
