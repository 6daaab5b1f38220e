// Which rewrites a job keeps: those that prove right on every kind of card that it has, and that
// win where they are raced.
#pragma once

#include "compiler/backend/cuda/trial_runner.h"

namespace convoy::cuda {

// As the Backend's. Unless they are `timed`, none is raced.
std::set<std::string> disprove_rewrites(TrialRunner& trials,
                                        const std::vector<RewriteProof>& proofs, bool timed);

}  // namespace convoy::cuda
