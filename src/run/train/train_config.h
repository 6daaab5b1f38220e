// A training run's settings, in the form that the trainer needs.
#pragma once

#include <optional>
#include <string>

#include "base/batch.h"
#include "base/file.h"
#include "base/stopwatch.h"
#include "compiler/model/zoo.h"
#include "compiler/plan/state_layout.h"
#include "data/shards/sampler.h"
#include "data/shards/transform.h"
#include "run/metrics/goal.h"
#include "run/train/schedule.h"
#include "run/weights/class_match.h"

namespace convoy {

// Beside those at each epoch's end. A zero turns its rule off.
struct CheckpointPolicy {
  std::int64_t every_steps = 0;
  double every_seconds = 0;
  std::int64_t keep_every = 0;  // steps between those that are never pruned
  bool keep_in_epochs = false;  // or epochs
  int keep_last = 1;
};

// The same on every rank.
struct TrainConfig {
  Path data;
  Path out;
  ModelSpec model;
  bool zero_gamma = false;
  ClassMatching class_matching = ClassMatching::name;
  std::optional<std::int64_t> epochs;  // at least one of these two is set
  std::optional<std::int64_t> max_steps;
  StepConfig step;  // without this rank's batch, and what the device decides
  Schedule schedule;
  std::vector<SizeChange> sizes;  // the last is that of the training transform
  Sampling sampling;
  Transforms transforms;
  Normalisation normalisation;
  bool stream_data = false;  // even if it would fit on the device
  std::int64_t log_every = 1;
  std::int64_t eval_every = 1;
  std::int64_t images_every = 10;  // epochs
  CheckpointPolicy checkpoints;
  std::optional<int> fold;
  const Metric* best_by = metrics_of(Task::classes).data();
  std::int64_t patience = 0;  // evaluations; 0 for no end
  Goals goals;
  bool mirrors = false;  // whether evaluation looks at the mirror image too
};

// What one rank has been given to run with.
struct RankConfig {
  std::string gpu;  // its PCI address; empty on the CPU
  int gpus = 0;     // that the whole job has
  int workers = 1;
  std::optional<double> time_limit;  // seconds on `clock`
  Stopwatch clock;
};

}  // namespace convoy
