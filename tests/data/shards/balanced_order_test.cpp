#include "data/shards/balanced_order.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "data/pack/pack.h"
#include "data/shards/dataset.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

// Classes of 3, 30 and 300 samples.
Source lopsided_source() {
  Source source = test::numbered_source(333, 0);
  source.scan = [scan = source.scan](const Emit& emit) {
    int index = 0;
    scan([&](SourceSample sample) {
      sample.label = index < 3 ? "0" : index < 33 ? "1" : "2";
      ++index;
      emit(std::move(sample));
    });
  };
  return source;
}

TEST(BalancedOrder, GivesClassesEqualTurnsAndRepeatsNoSampleBeforeItsTurn) {
  const test::TempFolder folder;
  pack(lopsided_source(), folder.path());
  const Dataset data(folder.path());
  const BalancedOrder order(data.train());
  std::map<std::int64_t, int> ever;
  for (int epoch = 1; epoch <= 40; ++epoch) {
    std::vector<int> shown(333);
    for (int draw = 0; draw < 333; ++draw) {
      const std::int64_t sample = order.sample_at({.seed = 5, .epoch = epoch}, draw);
      ++shown[sample];
      ++ever[sample];
    }
    for (const auto& [first, count] : {std::pair{0, 3}, {3, 30}, {33, 300}}) {
      const std::span own = std::span(shown).subspan(first, count);
      EXPECT_EQ(std::reduce(own.begin(), own.end()), 111);
      EXPECT_LE(std::ranges::max(own) - std::ranges::min(own), 1);
    }
  }
  EXPECT_EQ(ever.size(), 333);
}

}  // namespace
}  // namespace convoy
