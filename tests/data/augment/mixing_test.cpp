#include "data/augment/mixing.h"

#include <gtest/gtest.h>

namespace convoy {
namespace {

TEST(Mixup, SharesHaveTheMomentsOfTheBetaDistribution) {
  constexpr int kDraws = 40000;
  for (const double alpha : {0.01, 0.2, 1.0, 8.0}) {
    double mean = 0;
    double variance = 0;
    for (int step = 0; step < kDraws; ++step) {
      const double share =
          draw_mixing({.mixup = alpha}, {.epoch = 1, .place = step}, 1, {}).own_label;
      mean += share / kDraws;
      variance += (share - 0.5) * (share - 0.5) / kDraws;
    }
    EXPECT_NEAR(mean, 0.5, 0.01) << alpha;
    EXPECT_NEAR(variance * 4 * (2 * alpha + 1), 1, 0.03) << alpha;
  }
}

}  // namespace
}  // namespace convoy
