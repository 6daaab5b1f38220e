// Splits a loop over the compute threads, which are OpenMP's and so shared with oneDNN.
#pragma once

#include <cstdint>

namespace convoy::kernels::cpu {

// For the calling thread's later loops, and oneDNN's.
void set_threads(int threads);
int thread_count();

namespace detail {
using RangeFunction = void (*)(const void* context, std::int64_t begin, std::int64_t end);
void run_ranges(std::int64_t count, std::int64_t weight, RangeFunction function,
                const void* context);
}  // namespace detail

// Calls body(begin, end) on ranges that cover [0, count). `weight` is about how many elements one
// item touches: a small loop is not worth waking the threads.
template <class Body>
void parallel_ranges(std::int64_t count, std::int64_t weight, const Body& body) {
  const auto call = [](const void* context, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Body*>(context))(begin, end);
  };
  detail::run_ranges(count, weight, call, &body);
}

// The same for a kernel that takes its arguments and a range.
template <class Op, class Kernel>
void parallel_kernel(std::int64_t count, std::int64_t weight, Kernel kernel, const Op& op) {
  parallel_ranges(count, weight,
                  [&](std::int64_t begin, std::int64_t end) { kernel(op, begin, end); });
}

}  // namespace convoy::kernels::cpu
