// The learning rate and the image size at each step.
#pragma once

#include <cstdint>
#include <vector>

#include "base/size_schedule.h"

namespace convoy {

enum class ScheduleKind : std::uint8_t { constant, cosine, step, linear, poly };

// A linear warm-up, then a curve of torch.optim.lr_scheduler over the steps that remain.
struct Schedule {
  ScheduleKind curve = ScheduleKind::constant;
  double lr = 0;
  double min_lr = 0;  // where the curve ends, or below which `step` does not go
  double warmup_epochs = 0;
  std::vector<double> milestones;  // epochs after which `step` multiplies by gamma
  double gamma = 0.1;
  double power = 2;  // of `poly`

  // `step` counts from 0, and the curve ends after `horizon` steps.
  double at(std::int64_t step, std::int64_t steps_per_epoch, std::int64_t horizon) const;
};

struct SizeChange {
  double fraction = 0;  // of the run, from which it holds
  ImageSize size;
};

// Each change comes at the nearest of the `horizon` steps, and the last size has at least one.
SizeSchedule schedule_sizes(const std::vector<SizeChange>& changes, std::int64_t horizon);

}  // namespace convoy
