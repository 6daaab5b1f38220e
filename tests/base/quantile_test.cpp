#include "base/quantile.h"

#include <gtest/gtest.h>

namespace convoy {
namespace {

TEST(Quantile, InterpolatesBetweenValuesInAnyOrder) {
  EXPECT_EQ(median({7}), 7);
  EXPECT_EQ(median({9, 1, 4}), 4);
  EXPECT_EQ(median({9, 1, 4, 2}), 3);
  EXPECT_EQ(quantile({9, 1, 4, 2}, 0.25), 1.75);
  EXPECT_EQ(quantile({9, 1, 4, 2}, 1), 9);
}

}  // namespace
}  // namespace convoy
