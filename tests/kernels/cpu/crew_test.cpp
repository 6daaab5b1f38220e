#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "kernels/cpu/crew.h"

namespace convoy::kernels::cpu {
namespace {

struct Visits {
  mutable std::vector<int> counts = std::vector<int>(1001);
};

// More threads than CI has cores, so that helpers are cut off within their ranges.
TEST(Crew, RunsEveryItemOnceHoweverItsThreadsAreScheduled) {
  constexpr int kLoops = 2000;
  const Visits visits;
  const auto visit = [](const void* context, std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      ++static_cast<const Visits*>(context)->counts[i];
    }
  };
  Crew crew(5);
  for (int loop = 0; loop < kLoops; ++loop) {
    if (loop % 100 == 0) {
      crew.dismiss();
      crew.muster();
    }
    crew.run(std::ssize(visits.counts), visit, &visits);
  }
  EXPECT_THAT(visits.counts, testing::Each(kLoops));
}

}  // namespace
}  // namespace convoy::kernels::cpu
