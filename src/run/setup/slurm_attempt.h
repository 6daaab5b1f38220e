// This start of a Slurm job, which may be one of several.
#pragma once

#include "base/lease.h"
#include "run/setup/session.h"

namespace convoy {

// Its job is empty outside Slurm.
LockOwner attempt_of(const Environment& environment);

// From here on, a rank that fails leaves what triage() needs in the run's folder. All ranks call it
// together.
void note_failures_in(const Session& session, const Path& run);

}  // namespace convoy
