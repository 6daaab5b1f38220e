// From what the user asked for to the run that all ranks carry out.
#pragma once

#include "run/spec/train_spec.h"
#include "run/train/resume_point.h"
#include "run/train/run_length.h"

namespace convoy {

// What a job starts from. At most one of the first two is set.
struct RunStart {
  const WeightsFile* init = nullptr;
  const ResumePoint* resume = nullptr;
  int ranks = 1;
  std::vector<int> first_node = {0};       // its ranks
  std::uint64_t node_memory = UINT64_MAX;  // as rank 0 finds it
};

struct ResolvedRun {
  const TrainSpec spec;  // with the defaults that depend on other things filled in
  const TrainConfig config;
  const RunRecord record;  // for its checkpoints, without the platform; a new run has no progress
  const RunLength length;
};

// The spec must have been through inherit_from_checkpoint(), if it resumes. It communicates with
// nobody, and throws an InputError if the run cannot be, or cannot go on from its checkpoint.
ResolvedRun resolve(TrainSpec spec, const Dataset& data, const RunStart& start);

// Throws whatever resolve() can throw without the data, which may take hours to pack.
void check_without_data(TrainSpec spec, const RunStart& start);

}  // namespace convoy
