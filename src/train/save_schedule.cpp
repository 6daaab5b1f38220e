#include "train/save_schedule.h"

#include <algorithm>
#include <limits>

namespace convoy {
namespace {

std::int64_t next_multiple(std::int64_t step, std::int64_t period) {
  return period == 0 ? std::numeric_limits<std::int64_t>::max() : (step / period + 1) * period;
}

}  // namespace

SaveSchedule::SaveSchedule(const Saving& saving, std::int64_t steps_per_epoch, std::int64_t step)
    : saving_(saving),
      keep_steps_(saving.keep_every * (saving.keep_in_epochs ? steps_per_epoch : 1)) {
  saved(step);
}

bool SaveSchedule::is_overdue() const {
  return saving_.every_seconds > 0 && since_last_.seconds() >= saving_.every_seconds;
}

void SaveSchedule::hasten(std::int64_t step) { next_ = std::clamp(step, last_ + 1, next_); }

void SaveSchedule::saved(std::int64_t step) {
  last_ = step;
  next_ = std::min(next_multiple(step, saving_.every_steps), next_multiple(step, keep_steps_));
  since_last_.lap();
}

bool SaveSchedule::keeps(std::int64_t step) const {
  return keep_steps_ > 0 && step > 0 && step % keep_steps_ == 0;
}

}  // namespace convoy
