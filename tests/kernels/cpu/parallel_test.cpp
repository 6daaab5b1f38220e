#include "kernels/cpu/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

namespace convoy::kernels::cpu {
namespace {

constexpr std::int64_t kHeavy = 1 << 20;

TEST(ParallelItems, AreEachTakenOnceAndTellAWorkerItsLast) {
  set_threads(5);
  for (const std::int64_t weight : {std::int64_t{1}, kHeavy}) {
    for (int count = 0; count < 40; ++count) {
      std::vector<std::atomic<int>> taken(count);
      std::vector<int> last(thread_count(), -1);
      const auto take = [&](int item, int previous, int worker) {
        ++taken.at(item);
        EXPECT_EQ(previous, last.at(worker));
        last.at(worker) = item;
      };
      parallel_items(count, weight, take);
      for (const std::atomic<int>& times : taken) {
        EXPECT_EQ(times, 1);
      }
    }
  }
}

// The first item to be taken is held until all others are done, five of which are in its worker's
// run.
TEST(ParallelItems, AreTakenOverFromAWorkerThatIsHeldUp) {
  constexpr int kItems = 12;
  set_threads(2);
  std::atomic<int> done = 0;
  std::atomic<int> begun = 0;
  parallel_items(kItems, kHeavy, [&](int /*item*/, int /*previous*/, int /*worker*/) {
    const bool is_first = begun++ == 0;
    while (is_first && done < kItems - 1) {
      std::this_thread::yield();
    }
    ++done;
  });
  EXPECT_EQ(done, kItems);
}

}  // namespace
}  // namespace convoy::kernels::cpu
