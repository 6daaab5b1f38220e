#include "data/shards/block_order.h"

#include <gmock/gmock.h>

#include <set>

namespace convoy {
namespace {

std::vector<std::int64_t> epoch_of(const BlockOrder& order, std::int64_t epoch) {
  std::vector<std::int64_t> samples(order.steps() * order.global_batch());
  for (std::int64_t place = 0; place < std::ssize(samples); ++place) {
    samples[place] = order.sample_at(epoch, place);
  }
  return samples;
}

TEST(BlockOrder, HasNoSampleTwiceInAnEpoch) {
  for (const BlockOrder::Request& request : std::initializer_list<BlockOrder::Request>{
           {7, 1, 7},
           {100, 1, 9, 1, 9, 1},
           {1001, 24, 30, 2, 7, 11},
           {3000, 3072, 100, 3},
           {2500, 4 << 20, 10, 4, 2, 300}}) {  // with several groups of blocks
    const BlockOrder order(request);
    const std::vector<std::int64_t> samples = epoch_of(order, 3);
    const std::set distinct(samples.begin(), samples.end());
    EXPECT_EQ(distinct.size(), request.samples / request.global_batch * request.global_batch);
    EXPECT_GE(*distinct.begin(), 0);
    EXPECT_LT(*distinct.rbegin(), request.samples);
  }
}

TEST(BlockOrder, LeavesOutOtherSamplesInEachEpoch) {
  const BlockOrder order({590, 24, 100, 0, 4, 50});
  std::set<std::int64_t> seen;
  for (int epoch = 1; epoch <= 8; ++epoch) {
    std::ranges::copy(epoch_of(order, epoch), std::inserter(seen, seen.end()));
  }
  EXPECT_EQ(seen.size(), 590);
}

TEST(BlockOrder, KeepsEachVirtualNodeToItsOwnRange) {
  const BlockOrder order({400'000'000, 26 << 10, 1 << 20});
  EXPECT_EQ(order.virtual_nodes(), 65536);
  for (const int position : {0, 15, 16, 777'777, (1 << 20) - 1}) {
    const auto [first, end] = order.range_of(order.node_at(position));
    EXPECT_NEAR(end - first, 400e6 / 65536, 1);
    for (const std::int64_t step : {0, 200, 380}) {
      EXPECT_THAT(order.sample_at(5, (step << 20) + position),
                  testing::AllOf(testing::Ge(first), testing::Lt(end)));
    }
  }
}

TEST(BlockOrder, IsTheSameFromWhatARunRecords) {
  for (const std::optional<int> window : {std::optional<int>(), {3}, {100}, {300}}) {
    const BlockOrder first({1200, 24, 40, 1, std::nullopt, window});
    const BlockOrder again({1200, 24, 40, 1, first.virtual_nodes(), first.window()});
    EXPECT_EQ(epoch_of(first, 1), epoch_of(again, 1));
  }
}

// A run that goes on under a later release must get the order that it had.
TEST(BlockOrder, DoesNotChange) {
  const BlockOrder order({14'000'000, 110'000, 1024, 7});
  EXPECT_THAT((std::array{order.sample_at(1, 0), order.sample_at(1, 5'000'001),
                          order.sample_at(90, 13'000'000)}),
              testing::ElementsAre(161'552, 11'426'588, 4'394'024));
}

}  // namespace
}  // namespace convoy
