// What the user asked of a training run.
#pragma once

#include <optional>
#include <string>

#include "base/batch.h"
#include "base/file.h"
#include "data/sampler.h"
#include "plan/state_layout.h"
#include "train/schedule.h"

namespace convoy {

struct TrainSettings {
  Path data;
  Path out;
  std::string model;
  std::optional<std::int64_t> epochs;  // at least one of these two is set
  std::optional<std::int64_t> max_steps;
  StepConfig step;
  Schedule schedule;
  Sampling sampling;
  Normalisation normalisation;  // either part may be empty, for the dataset's, or one value for all
  bool stream_data = false;     // even if it would fit on the device
  int workers = 1;
  std::int64_t log_every = 1;
  std::int64_t eval_every = 1;
};

}  // namespace convoy
