// Whether a program is replayed as a CUDA graph. NCCL needs all ranks to do alike, so one verdict
// holds for the whole job.
#pragma once

#include "compiler/backend/cuda/trial_runner.h"

namespace convoy::cuda {

// As Backend::capture(). `drain` waits for the runner's stream.
Work capture_if_right(TrialRunner& trials, const Work& work, const ReplayProof& proof,
                      const Work& drain);

}  // namespace convoy::cuda
