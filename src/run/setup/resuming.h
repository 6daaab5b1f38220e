// What may change when a run goes on from a checkpoint, and telling the user what has.
#pragma once

#include "run/spec/train_spec.h"
#include "run/train/resume_point.h"

namespace convoy {

// The checkpoint's, under today's keys. An option that its release did not have counts as having
// been left at its default.
Metadata recorded_settings(const ResumePoint& point);

// Those on which all ranks must agree: they decide which steps and evaluations a run makes, and
// what they compute.
Metadata shared_settings(const TrainSpec& spec);

// These throw an InputError that names the setting, unless the point is a fork's.
void require_same_run(const ResumePoint& point, const RunRecord& now, const ModelSpec& model,
                      const std::vector<std::string>& classes);
// A file that is gone has not changed.
void require_same_init(const ResumePoint& point, const Path& init);
void require_same_precision(const ResumePoint& point, const Platform& now);

// Throws if the point is in a run that was not forked from `asked`, a checkpoint or a run.
void require_forked_from(const ResumePoint& point, const Path& asked);

// For Platform::graph.
std::string hash_of(const Graph& network);

// In lines for people. `lr` is that of the next step.
std::string describe_resuming(const ResumePoint& point, const RunRecord& now, double lr);

}  // namespace convoy
