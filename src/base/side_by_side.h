// Shares out a few large pieces of work that the caller has to wait for.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <vector>

namespace convoy {

// Calls work(i) for each i below `count`, on up to so many threads with the caller's. It rethrows
// a failure, once no work is under way.
inline void side_by_side(std::size_t count, std::size_t threads,
                         const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t i = next++; i < count; i = next++) {
      work(i);
    }
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t i = 1; i < std::min(count, threads); ++i) {
    helpers.push_back(std::async(take_turns));  // which is deferred if no thread can be had
  }
  take_turns();
  std::ranges::for_each(helpers, &std::future<void>::get);
}

}  // namespace convoy
