#include "run/report/bottleneck.h"

#include <gmock/gmock.h>

namespace convoy {
namespace {

using testing::HasSubstr;

// Each rank's seconds of ten: waiting for data, computing, and waiting for the others.
std::string verdict(std::initializer_list<std::array<double, 3>> splits) {
  RankTotals ranks;
  std::vector<std::string> hosts;
  for (const auto& [data, compute, communication] : splits) {
    ranks.add(static_cast<int>(hosts.size()), {10, data, compute, communication});
    hosts.push_back({static_cast<char>('a' + hosts.size())});
  }
  return find_bottleneck(ranks, hosts).sentence;
}

TEST(Bottleneck, IsNoneWhileRanksCompute) {
  EXPECT_THAT(verdict({{0, 9.5, 0.5}, {0.3, 9, 0.7}}), HasSubstr("Nothing"));
  EXPECT_EQ(verdict({}), "");
}

TEST(Bottleneck, IsTheLoaderWhenMostRanksWaitForData) {
  EXPECT_THAT(verdict({{4, 6, 0}}), HasSubstr("--cpus-per-task"));
  EXPECT_THAT(verdict({{4, 5, 1}, {5, 5, 0}, {3, 5, 2}}), HasSubstr("The loader"));
}

TEST(Bottleneck, IsTheNetworkWhenEveryRankWaitsForSums) {
  EXPECT_THAT(verdict({{0, 6, 4}, {0, 6.5, 3.5}, {0, 6, 4}}), HasSubstr("The network"));
}

TEST(Bottleneck, IsNotTheNetworkOnOneHost) {
  RankTotals ranks;
  ranks.add(0, {10, 0, 6, 4});
  ranks.add(1, {10, 0, 6, 4});
  const std::vector<std::string> hosts(2, "a");
  EXPECT_THAT(find_bottleneck(ranks, hosts).sentence, HasSubstr("within the node"));
}

TEST(Bottleneck, IsTheRankThatTheOthersWaitFor) {
  EXPECT_THAT(verdict({{0, 6, 4}, {0, 6, 4}, {0, 9.5, 0.5}}),
              testing::ContainsRegex("Rank 2 on c .* computes"));
  EXPECT_THAT(verdict({{0, 6, 4}, {4, 6, 0}}), testing::ContainsRegex("Rank 1 on b .* loader"));
}

TEST(Bottleneck, IsFoundAmongTheOutliersOfALargeJob) {
  RankFigures all(0, 500, {10, 0, 6, 4});
  for (int rank = 1; rank < 500; ++rank) {
    all.merge({rank, 500, rank == 321 ? RankMetrics{10, 0, 9.5, 0.5} : RankMetrics{10, 0, 6, 4}});
  }
  EXPECT_EQ(all.rows().size(), RankFigures::kOutliers);
  EXPECT_DOUBLE_EQ(all.mean().compute, 6.007);
  EXPECT_EQ(all.least().comm_wait, 0.5);
  RankTotals totals;
  totals.add(all);
  EXPECT_THAT(find_bottleneck(totals, std::vector<std::string>(500, "a")).sentence,
              HasSubstr("Rank 321 on a"));
}

}  // namespace
}  // namespace convoy
