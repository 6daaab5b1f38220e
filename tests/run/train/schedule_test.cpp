#include "run/train/schedule.h"

#include <gmock/gmock.h>

namespace convoy {
namespace {

// Four epochs of two steps.
void expect_rates(const Schedule& schedule, const std::vector<double>& expected) {
  std::vector<double> rates(8);
  for (int step = 0; step < 8; ++step) {
    rates[step] = schedule.at(step, 2, 8);
  }
  EXPECT_THAT(rates, testing::Pointwise(testing::DoubleNear(1e-4), expected));
}

TEST(Schedule, WarmsUpToThePeakAndThenFollowsTheCurve) {
  expect_rates({.lr = 1, .warmup_epochs = 2}, {0.25, 0.5, 0.75, 1, 1, 1, 1, 1});
  expect_rates({.curve = ScheduleKind::cosine, .lr = 1, .warmup_epochs = 2},
               {0.25, 0.5, 0.75, 1, 1, 0.8536, 0.5, 0.1464});
}

TEST(Schedule, FallsTowardTheMinimum) {
  expect_rates({.curve = ScheduleKind::linear, .lr = 9, .min_lr = 1}, {9, 8, 7, 6, 5, 4, 3, 2});
  expect_rates({.curve = ScheduleKind::poly, .lr = 64}, {64, 49, 36, 25, 16, 9, 4, 1});
}

TEST(Schedule, StepsDownAfterEachMilestone) {
  expect_rates({.curve = ScheduleKind::step, .lr = 1, .milestones = {1, 3}, .gamma = 0.5},
               {1, 1, 0.5, 0.5, 0.5, 0.5, 0.25, 0.25});
}

}  // namespace
}  // namespace convoy
