// Splits a loop over the compute threads, which are OpenMP's and so shared with oneDNN. Which
// thread takes which piece varies, so no result may depend on that.
#pragma once

#include <algorithm>
#include <cstdint>

namespace convoy::kernels::cpu {

// For the calling thread's later loops, and oneDNN's.
void set_threads(int threads);
int thread_count();

namespace detail {
using RangeFunction = void (*)(const void* context, std::int64_t begin, std::int64_t end);
using ItemFunction = void (*)(const void* context, int item, int previous, int worker);
void run_items(int count, std::int64_t weight, ItemFunction function, const void* context);
}  // namespace detail

// Calls body(item, previous, worker) for each of a few large items. `worker` is below
// thread_count(), and has one item at a time: `previous` was its last, or is negative. `weight` is
// about how many elements the whole loop touches, since a small one is not worth waking the
// threads.
template <class Body>
void parallel_items(int count, std::int64_t weight, const Body& body) {
  const auto call = [](const void* context, int item, int previous, int worker) {
    (*static_cast<const Body*>(context))(item, previous, worker);
  };
  detail::run_items(count, weight, call, &body);
}

// Calls body(begin, end) on ranges that cover [0, count). Here `weight` is that of one of those.
template <class Body>
void parallel_ranges(std::int64_t count, std::int64_t weight, const Body& body) {
  constexpr std::int64_t kLeastRange = 1 << 16;  // elements
  const std::int64_t threads = thread_count();
  const std::int64_t ranges = std::min(
      count, threads * std::clamp<std::int64_t>(count * weight / threads / kLeastRange, 1, 16));
  parallel_items(static_cast<int>(ranges), count * weight,
                 [&](int range, int /*previous*/, int /*worker*/) {
                   body(count * range / ranges, count * (range + 1) / ranges);
                 });
}

// The same for a kernel that takes its arguments and a range.
template <class Op, class Kernel>
void parallel_kernel(std::int64_t count, std::int64_t weight, Kernel kernel, const Op& op) {
  parallel_ranges(count, weight,
                  [&](std::int64_t begin, std::int64_t end) { kernel(op, begin, end); });
}

}  // namespace convoy::kernels::cpu
