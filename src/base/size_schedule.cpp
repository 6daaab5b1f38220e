#include "base/size_schedule.h"

#include <iterator>

namespace convoy {

ImageSize SizeSchedule::at(std::int64_t step) const {
  const auto next = std::ranges::upper_bound(stages, step, {}, &Stage::step);
  return next == stages.begin() ? ImageSize() : std::prev(next)->size;
}

std::int64_t SizeSchedule::next_change(std::int64_t step, std::int64_t end) const {
  const auto next = std::ranges::upper_bound(stages, step, {}, &Stage::step);
  return next == stages.end() ? end : std::min(next->step, end);
}

double SizeSchedule::steps_like(ImageSize size, std::int64_t first, std::int64_t end) const {
  double steps = 0;
  for (std::int64_t step = first; step < end; step = next_change(step, end)) {
    const double cost =
        size.pixels() > 0 && !stages.empty() ? at(step).pixels() / size.pixels() : 1;
    steps += cost * static_cast<double>(next_change(step, end) - step);
  }
  return steps;
}

}  // namespace convoy
