// Where a run's epochs, sizes, evaluations and end fall.
#pragma once

#include "data/shards/dataset.h"
#include "run/checkpoint/checkpoint.h"
#include "run/train/train_config.h"

namespace convoy {

struct RunLength {
  // Throws if the batch is larger than the data.
  RunLength(const TrainConfig& config, const Dataset& data);

  Progress beginning() const {
    return {.steps_per_epoch = steps_per_epoch, .horizon = schedule_steps};
  }
  bool evaluation_due(const Progress& progress) const;
  bool has_lost_patience(const Progress& progress) const {
    return patience > 0 && progress.since_best >= patience && progress.evaluated;
  }
  bool has_reached_goal(const Progress& progress) const;
  bool is_finished(const Progress& progress) const;
  // The options that a finished run would need, for people.
  std::string what_would_extend(const Progress& progress) const;

  std::int64_t steps_per_epoch;
  std::int64_t steps = 0;
  std::int64_t schedule_steps = 0;  // more than `steps` if --max-steps cuts the epochs short
  std::int64_t eval_every;          // epochs; 0 without a validation split
  std::int64_t patience;
  Goals goals;
  SizeSchedule sizes;
};

}  // namespace convoy
