// When to save within an epoch.
#pragma once

#include "base/stopwatch.h"
#include "run/train/train_config.h"

namespace convoy {

class CheckpointSchedule {
 public:
  CheckpointSchedule(const CheckpointPolicy& policy, std::int64_t steps_per_epoch,
                     std::int64_t step);

  // The step after which the next save is due.
  std::int64_t next() const { return next_; }
  bool is_overdue() const;  // by the clock
  // Brings the next save forward to that step, or to the first one that is not saved yet.
  void bring_forward(std::int64_t step);
  void saved(std::int64_t step);

  bool asks_for(std::int64_t step) const;
  bool keeps(std::int64_t step) const;
  int keep_last() const { return policy_.keep_last; }

 private:
  CheckpointPolicy policy_;
  std::int64_t keep_steps_;
  std::int64_t last_ = 0;
  std::int64_t next_ = 0;
  Stopwatch since_last_;
};

}  // namespace convoy
