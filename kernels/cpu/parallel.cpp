#include "kernels/cpu/parallel.h"

#include <omp.h>

namespace convoy::kernels::cpu {

void set_threads(int threads) { omp_set_num_threads(threads); }

int thread_count() { return omp_get_max_threads(); }

void detail::run_ranges(std::int64_t count, std::int64_t weight, RangeFunction function,
                        const void* context) {
  constexpr std::int64_t kWorthSharing = 1 << 14;
  if (count * weight < kWorthSharing || thread_count() == 1) {
    function(context, 0, count);
    return;
  }
#pragma omp parallel
  {
    const std::int64_t threads = omp_get_num_threads();
    const std::int64_t thread = omp_get_thread_num();
    function(context, count * thread / threads, count * (thread + 1) / threads);
  }
}

}  // namespace convoy::kernels::cpu
