#include "kernels/cpu/parallel.h"

#include <omp.h>

#include <memory>

#include "kernels/cpu/crew.h"
#include "kernels/cpu/crowding.h"

namespace convoy::kernels::cpu {
namespace {

struct Sharing {
  explicit Sharing(int threads) : crowding(threads), crew(threads) {}

  Crowding crowding;
  Crew crew;
};

// Like OpenMP's own settings, it belongs to the calling thread.
thread_local std::unique_ptr<Sharing> sharing;

// Null while the cores are ours alone.
Crew* crew_if_crowded() {
  if (!sharing) {
    return nullptr;
  }
  Crew& crew = sharing->crew;
  if (const bool crowded = sharing->crowding.is_crowded(); crowded != crew.is_mustered()) {
    crowded ? crew.muster() : crew.dismiss();
  }
  return crew.is_mustered() ? &crew : nullptr;
}

}  // namespace

void set_threads(int threads) {
  omp_set_num_threads(threads);
  sharing = threads > 1 ? std::make_unique<Sharing>(threads) : nullptr;
}

int thread_count() { return omp_get_max_threads(); }

void detail::run_ranges(std::int64_t count, std::int64_t weight, RangeFunction function,
                        const void* context) {
  constexpr std::int64_t kWorthSharing = 1 << 14;
  if (count * weight < kWorthSharing || thread_count() == 1) {
    function(context, 0, count);
    return;
  }
  if (Crew* crew = crew_if_crowded()) {
    crew->run(count, function, context);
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
