#include "run/train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace convoy {

double Schedule::at(std::int64_t step, std::int64_t steps_per_epoch, std::int64_t horizon) const {
  const auto in_steps = [&](double epochs) {
    return std::round(epochs * static_cast<double>(steps_per_epoch));
  };
  const auto now = static_cast<double>(step);
  const double warmup = in_steps(warmup_epochs);
  if (now < warmup) {
    return lr * (now + 1) / warmup;
  }
  const double progress = (now - warmup) / (static_cast<double>(horizon) - warmup);
  switch (curve) {
    case ScheduleKind::cosine:
      return std::lerp(min_lr, lr, (1 + std::cos(std::numbers::pi * progress)) / 2);
    case ScheduleKind::linear:
      return std::lerp(min_lr, lr, 1 - progress);
    case ScheduleKind::poly:
      return std::lerp(min_lr, lr, std::pow(1 - progress, power));
    case ScheduleKind::step: {
      const auto passed =
          std::ranges::count_if(milestones, [&](double e) { return now >= in_steps(e); });
      return std::max(lr * std::pow(gamma, passed), min_lr);
    }
    case ScheduleKind::constant:
      break;
  }
  return lr;
}

SizeSchedule schedule_sizes(const std::vector<SizeChange>& changes, std::int64_t horizon) {
  std::vector<SizeSchedule::Stage> stages;
  for (const auto& [fraction, size] : changes) {
    const std::int64_t step =
        std::min<std::int64_t>(std::llround(fraction * static_cast<double>(horizon)), horizon - 1);
    if (!stages.empty() && stages.back().step == step) {
      stages.pop_back();
    }
    if (stages.empty() || stages.back().size != size) {
      stages.push_back({step, size});
    }
  }
  return {stages};
}

}  // namespace convoy
