#include "run/train/checkpoint_schedule.h"

#include <algorithm>
#include <limits>

namespace convoy {
namespace {

std::int64_t next_multiple(std::int64_t step, std::int64_t period) {
  return period == 0 ? std::numeric_limits<std::int64_t>::max() : (step / period + 1) * period;
}

}  // namespace

CheckpointSchedule::CheckpointSchedule(const CheckpointPolicy& policy, std::int64_t steps_per_epoch,
                                       std::int64_t step)
    : policy_(policy),
      keep_steps_(policy.keep_every * (policy.keep_in_epochs ? steps_per_epoch : 1)) {
  saved(step);
}

bool CheckpointSchedule::is_overdue() const {
  return policy_.every_seconds > 0 && since_last_.seconds() >= policy_.every_seconds;
}

void CheckpointSchedule::bring_forward(std::int64_t step) {
  next_ = std::clamp(step, last_ + 1, next_);
}

void CheckpointSchedule::saved(std::int64_t step) {
  last_ = step;
  next_ = std::min(next_multiple(step, policy_.every_steps), next_multiple(step, keep_steps_));
  since_last_.lap();
}

bool CheckpointSchedule::asks_for(std::int64_t step) const { return step >= next_ || keeps(step); }

bool CheckpointSchedule::keeps(std::int64_t step) const {
  return keep_steps_ > 0 && step > 0 && step % keep_steps_ == 0;
}

}  // namespace convoy
