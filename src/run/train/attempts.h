// What the attempts of one Slurm job leave in a run's folder, to decide whether another is worth
// it.
#pragma once

#include "base/lease.h"

namespace convoy {

// Each rank has its own file for these, so that one that can still write gets through.
struct FailureNote {
  std::string job;
  int restarts = 0;
  int status = 0;         // which the launcher's may hide
  std::string sick_node;  // as Slurm calls it; if empty, another attempt would fail alike
};

// It throws nothing.
void leave_failure_note(const Path& run, int rank, const FailureNote& note);
// Those of this attempt. It removes all.
std::vector<FailureNote> take_failure_notes(const Path& run, const LockOwner& attempt);

// How many attempts in a row, with this one, have ended at the same `step`. `first_step` is where
// the job's first one began.
int count_stalls(const Path& run, const LockOwner& attempt, std::int64_t first_step,
                 std::int64_t step);
void forget_attempts(const Path& run);

}  // namespace convoy
