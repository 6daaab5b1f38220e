// Keeps a device busy: queues steps ahead, and reads their results late.
#pragma once

#include <cstdint>

namespace convoy {

// Calls submit(i) and later retire(i) for each step in order, with at most `in_flight` steps
// submitted and not yet retired.
template <class Submit, class Retire>
void run_pipelined(std::int64_t steps, int in_flight, Submit submit, Retire retire) {
  std::int64_t submitted = 0;
  for (std::int64_t retired = 0; retired < steps; ++retired) {
    for (; submitted < steps && submitted < retired + in_flight; ++submitted) {
      submit(submitted);
    }
    retire(retired);
  }
}

}  // namespace convoy
