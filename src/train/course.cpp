#include "train/course.h"

#include <algorithm>

#include "base/error.h"

namespace convoy {

Course::Course(const TrainSettings& settings, const Dataset& data)
    : steps_per_epoch(data.train().size() / settings.step.global_batch),
      eval_every(data.val() != nullptr ? settings.eval_every : 0) {
  if (steps_per_epoch == 0) {
    throw InputError(
        "the global batch of {} is larger than the {} training samples in {}; lower --batch-size "
        "or --global-batch",
        settings.step.global_batch, data.train().size(), settings.data.string());
  }
  const std::int64_t by_epochs = settings.epochs.value_or(0) * steps_per_epoch;
  length.steps = settings.max_steps.value_or(by_epochs);
  length.epochs = ceil_div(length.steps, steps_per_epoch);
  horizon = std::max(length.steps, by_epochs);
}

bool Course::evaluation_due(const Progress& progress) const {
  return eval_every > 0 && progress.step > 0 && !progress.evaluated &&
         (progress.step == length.steps || progress.step % (steps_per_epoch * eval_every) == 0);
}

bool Course::is_finished(const Progress& progress) const {
  return progress.step == length.steps && !evaluation_due(progress);
}

}  // namespace convoy
