// Where a run's epochs, evaluations and end fall.
#pragma once

#include "checkpoint/checkpoint.h"
#include "data/dataset.h"
#include "report/records.h"
#include "train/settings.h"

namespace convoy {

struct Course {
  // Throws if the batch is larger than the data.
  Course(const TrainSettings& settings, const Dataset& data);

  Progress beginning() const { return {.steps_per_epoch = steps_per_epoch, .horizon = horizon}; }
  bool evaluation_due(const Progress& progress) const;
  bool is_finished(const Progress& progress) const;

  std::int64_t steps_per_epoch;
  RunLength length;
  std::int64_t horizon;     // steps that the schedule spans
  std::int64_t eval_every;  // epochs; 0 without a validation split
};

}  // namespace convoy
