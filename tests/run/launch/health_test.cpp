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

Health judge(int rank = 0) { return {rank, {"a", "b", "c"}, {.timeout = 60}}; }

Heartbeat beat(int rank, Phase phase, bool waiting) {
  return {.step = 7, .rank = rank, .phase = phase, .waiting = waiting};
}

TEST(Health, BlamesTheRankThatWaitsForNobody) {
  Health health = judge();
  const std::vector beats = {beat(0, Phase::training, true), beat(1, Phase::training, true),
                             beat(2, Phase::training, false)};
  repeat(health, beats, 59);
  EXPECT_EQ(health.verdict(), std::nullopt);
  repeat(health, beats, 1);
  EXPECT_THAT(health.verdict(), Optional(HasSubstr("rank 2 (c) has made no progress")));
}

TEST(Health, SaysSoWhenAllRanksAreStuckAlike) {
  Health health = judge();
  repeat(health,
         {beat(0, Phase::training, false), beat(1, Phase::training, false),
          beat(2, Phase::training, false)},
         60);
  EXPECT_THAT(health.verdict(), Optional(HasSubstr("like all the other ranks")));
}

TEST(Health, GivesAStalledSaveLongerButNotForEver) {
  Health health = judge();
  const std::vector beats = {beat(0, Phase::saving, false), beat(1, Phase::training, true),
                             beat(2, Phase::training, true)};
  repeat(health, beats, 600);
  EXPECT_EQ(health.verdict(), std::nullopt);
  repeat(health, beats, 60);
  EXPECT_THAT(health.verdict(), Optional(HasSubstr("'writing a checkpoint'")));
}

TEST(Health, OtherRanksLetRankOneSpeakFirstOfASilentRankZero) {
  Health first = judge(1);
  Health second = judge(2);
  first.pass(60);
  second.pass(60);
  EXPECT_THAT(first.verdict(), Optional(HasSubstr("rank 0 (a) has been silent")));
  EXPECT_EQ(second.verdict(), std::nullopt);
  second.pass(2);
  EXPECT_THAT(second.verdict(), Optional(HasSubstr("rank 0 (a)")));
}

TEST(Health, NamesASilentRankAtOnceWhenACollectiveHasFailed) {
  Health health = judge();
  repeat(health, {{.rank = 0}, {.rank = 2, .cut_off = true}}, 1);
  EXPECT_THAT(health.verdict(), Optional(HasSubstr("rank 1 (b) has been silent")));
}

}  // namespace
}  // namespace convoy
