// What the user asked of a training run.
#pragma once

#include <optional>
#include <string>

#include "base/batch.h"
#include "base/file.h"
#include "base/stopwatch.h"
#include "data/framing.h"
#include "model/zoo.h"
#include "plan/state_layout.h"
#include "train/schedule.h"

namespace convoy {

// Beside those at each epoch's end. A zero turns its rule off.
struct Saving {
  std::int64_t every_steps = 0;
  double every_seconds = 0;
  std::int64_t keep_every = 0;  // steps between those that are never pruned
  bool keep_in_epochs = false;  // or epochs
  int keep_last = 1;
};

struct TrainSettings {
  Path data;
  Path out;
  std::string gpu;  // this rank's PCI address; empty on the CPU
  ModelSpec model;
  bool zero_gamma = false;
  std::optional<std::int64_t> epochs;  // at least one of these two is set
  std::optional<std::int64_t> max_steps;
  StepConfig step;
  Schedule schedule;
  Sampling sampling;
  Framings framings;
  Normalisation normalisation;
  bool stream_data = false;  // even if it would fit on the device
  int workers = 1;
  std::int64_t log_every = 1;
  std::int64_t eval_every = 1;
  std::int64_t images_every = 10;  // epochs
  Saving saving;
  std::optional<double> time_limit;  // seconds on `clock`
  Stopwatch clock;
};

}  // namespace convoy
