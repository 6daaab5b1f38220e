// Whether a job that has ended is worth another attempt, by what it recorded in its run.
#pragma once

#include "base/environment.h"
#include "run/spec/train_spec.h"

namespace convoy {

struct TriageResult {
  std::string verdict;                  // done, requeue or stop
  std::string reason;                   // for people
  std::vector<std::string> sick_nodes;  // that the next attempt should leave out
};

// Call it once after each attempt, with the job's variables: it counts the attempts.
TriageResult triage(const TriageSpec& spec, const Environment& environment);

}  // namespace convoy
