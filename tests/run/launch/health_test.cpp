#include "run/launch/health.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace convoy {
namespace {

using testing::HasSubstr;
using testing::Optional;

// Lets time pass in which the ranks keep sending these beats.
void repeat(Health& health, const std::vector<Heartbeat>& beats, int seconds) {
  for (int second = 0; second < seconds; ++second) {
    health.pass(1);
    for (const Heartbeat& beat : beats) {
      health.hear(beat);
    }
  }
}

auto says(const char* words) {
  return Optional(testing::Field(&Failure::message, HasSubstr(words)));
}

Health judge(int rank = 0) {
  static const NodeMap nodes({"a", "b", "c"});
  return {rank, nodes, {.timeout = 60}};
}

Heartbeat beat(int rank, Phase phase, bool waiting) {
  return {{.step = 7, .rank = rank, .phase = phase, .waiting = waiting}};
}

TEST(Health, BlamesTheRankThatWaitsForNobody) {
  Health health = judge();
  const std::vector beats = {beat(0, Phase::training, true), beat(1, Phase::training, true),
                             beat(2, Phase::training, false)};
  repeat(health, beats, 59);
  EXPECT_EQ(health.verdict(), std::nullopt);
  repeat(health, beats, 1);
  EXPECT_THAT(health.verdict(), says("rank 2 (c) has made no progress"));
  EXPECT_THAT(health.verdict(), Optional(testing::Field(&Failure::sick_rank, 2)));
}

TEST(Health, SaysSoWhenAllRanksAreStuckAlike) {
  Health health = judge();
  repeat(health,
         {beat(0, Phase::training, false), beat(1, Phase::training, false),
          beat(2, Phase::training, false)},
         60);
  EXPECT_THAT(health.verdict(), says("like all the other ranks"));
}

TEST(Health, GivesAStalledSaveLongerButNotForEver) {
  Health health = judge();
  const std::vector beats = {beat(0, Phase::saving, false), beat(1, Phase::training, true),
                             beat(2, Phase::training, true)};
  repeat(health, beats, 600);
  EXPECT_EQ(health.verdict(), std::nullopt);
  repeat(health, beats, 60);
  EXPECT_THAT(health.verdict(), says("'writing a checkpoint'"));
}

TEST(Health, DoesNotSitOutTheTimeoutOfAJobThatIsAskedToStop) {
  for (const auto& [phase, seconds, status] : {std::tuple{Phase::restoring, 4, kExitStopped},
                                               {Phase::loading, 20, kExitFailed},
                                               {Phase::training, 60, kExitFailed}}) {
    Health health = judge();
    std::vector beats = {beat(0, phase, false), beat(1, phase, true), beat(2, phase, true)};
    beats[0].stopping = true;
    repeat(health, beats, seconds - 1);
    EXPECT_EQ(health.verdict(), std::nullopt);
    repeat(health, beats, 1);
    EXPECT_THAT(health.verdict(), Optional(testing::Field(&Failure::status, status)));
  }
}

TEST(Health, OtherRanksLetRankOneSpeakFirstOfASilentRankZero) {
  Health first = judge(1);
  Health second = judge(2);
  first.pass(60);
  second.pass(60);
  EXPECT_THAT(first.verdict(), says("rank 0 (a) has been silent"));
  EXPECT_EQ(second.verdict(), std::nullopt);
  second.pass(2);
  EXPECT_THAT(second.verdict(), says("rank 0 (a)"));
}

TEST(Health, NamesASilentRankAtOnceWhenACollectiveHasFailed) {
  Health health = judge();
  repeat(health, {{.sender = {.rank = 0}}, {.sender = {.rank = 2}, .cut_off = true}}, 1);
  EXPECT_THAT(health.verdict(), says("rank 1 (b) has been silent"));
}

}  // namespace
}  // namespace convoy
