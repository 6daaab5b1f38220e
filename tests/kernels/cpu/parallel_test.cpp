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
  for (const Order order : {Order::forwards, Order::backwards}) {
    for (int count = 0; count < 40; ++count) {
      std::vector<std::atomic<int>> taken(count);
      std::vector<int> last(thread_count(), -1);
      const auto take = [&](int item, int previous, int worker) {
        ++taken.at(item);
        EXPECT_EQ(previous, last.at(worker));
        last.at(worker) = item;
      };
      parallel_items(count, kHeavy, take, order);
      for (const std::atomic<int>& times : taken) {
        EXPECT_EQ(times, 1);
      }
    }
  }
}

// The first item is held until all others are done, half of which are in its worker's run.
TEST(ParallelItems, AreTakenOverFromAWorkerThatIsHeldUp) {
  constexpr int kItems = 12;
  set_threads(2);
  std::atomic<int> done = 0;
  parallel_items(kItems, kHeavy, [&](int item, int /*previous*/, int /*worker*/) {
    while (item == 0 && done < kItems - 1) {
      std::this_thread::yield();
    }
    ++done;
  });
  EXPECT_EQ(done, kItems);
}

}  // namespace
}  // namespace convoy::kernels::cpu
