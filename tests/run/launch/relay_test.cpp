#include <gmock/gmock.h>

#include "tests/support/simulated_job.h"

namespace convoy {
namespace {

using test::SimulatedJob;

auto blames(const std::string& words) {
  return testing::Optional(testing::Field(&Failure::message, testing::HasSubstr(words)));
}

TEST(Relay, NamesAFrozenRankWhetherOrNotItLeadsItsNode) {
  for (const int rank : {1, 4, 6, 11}) {
    SimulatedJob job(12, 4, 5);
    EXPECT_EQ(job.run(10), std::nullopt);
    job.frozen = {rank};
    EXPECT_EQ(job.run(4.5), std::nullopt);
    EXPECT_THAT(job.run(1),
                blames(fmt::format("rank {} (node{}) has been silent", rank, rank / 4)));
  }
}

TEST(Relay, EndsTheRanksBelowAFrozenLeaderToo) {
  SimulatedJob job(12, 4, 5);
  job.frozen = {0, 8};
  while (job.clock < 8) {
    job.clock += job.run(1) ? 1 : 0;
  }
  EXPECT_THAT(job.health_of(4).verdict(), blames("rank 0 (node0)"));
  EXPECT_THAT(job.health_of(9).verdict(), blames("rank 8 (node2)"));
  EXPECT_EQ(job.health_of(5).verdict(), std::nullopt);
}

TEST(Relay, NamesARankThatStallsBehindItsLeader) {
  SimulatedJob job(12, 4, 5);
  job.progresses = false;
  job.beats[10] = {{.rank = 10, .phase = Phase::loading}};
  EXPECT_THAT(job.run(6), blames("rank 10 (node2) has made no progress"));
}

TEST(Relay, TellsAllRanksOfAStopWithinHalfASecondHoweverSlowItsPace) {
  SimulatedJob job(1000, 2, 300);
  job.run(1.2);
  job.beats[999].stopping = true;
  job.run(0.5);
  EXPECT_THAT(job.beats, testing::Each(testing::Field(&Heartbeat::stopping, true)));
}

TEST(Relay, GivesRankZeroTwoMessagesASecondForEachNodeOfALargeJob) {
  SimulatedJob job(1600, 4, 300);
  EXPECT_EQ(job.run(4), std::nullopt);
  EXPECT_NEAR(job.messages_of(0) / job.clock, 2 * 399 + 20 * 3, 10);
}

TEST(NodeMap, HasOneShallowTreeInWhichOnlyLeadersTalkAcrossNodes) {
  std::vector<std::string> hosts(1000);
  for (int rank = 0; rank < 1000; ++rank) {
    hosts[rank] = std::to_string(rank % 130);  // dealt out cyclically
  }
  const NodeMap nodes(hosts);
  std::vector<int> reached = {0};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    const int rank = reached[i];
    EXPECT_LE(nodes.children_of(rank).size(), 8 + 3);
    for (const int child : nodes.children_of(rank)) {
      EXPECT_EQ(nodes.parent_of(child), rank);
      EXPECT_TRUE(hosts[child] == hosts[rank] || (child < 130 && rank < 130));
      reached.push_back(child);
    }
  }
  EXPECT_EQ(std::set(reached.begin(), reached.end()).size(), 1000);
  EXPECT_EQ(reached.size(), 1000);
}

}  // namespace
}  // namespace convoy
