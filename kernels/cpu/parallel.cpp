#include "kernels/cpu/parallel.h"

#include <omp.h>

#include <memory>
#include <utility>

#include "kernels/cpu/claims.h"
#include "kernels/cpu/crew.h"
#include "kernels/cpu/crowding.h"

namespace convoy::kernels::cpu {
namespace {

struct Sharing {
  explicit Sharing(int threads) : crowding(threads), crew(threads), claims(threads) {}

  Crowding crowding;
  Crew crew;
  Claims claims;
  bool forwards = true;  // the way that the last large loop went
};

// Like OpenMP's own settings, it belongs to the calling thread.
thread_local std::unique_ptr<Sharing> sharing;

// Null while the cores are ours alone.
Crew* crew_if_crowded() {
  Crew& crew = sharing->crew;
  if (const bool crowded = sharing->crowding.is_crowded(); crowded != crew.is_mustered()) {
    crowded ? crew.muster() : crew.dismiss();
  }
  return crew.is_mustered() ? &crew : nullptr;
}

struct Loop {
  Claims& claims;
  bool forwards;
  detail::ItemFunction function;
  const void* context;

  // Stands for these workers, one after another.
  static void work(const void* loop, std::int64_t begin, std::int64_t end) {
    const auto& [claims, forwards, function, context] = *static_cast<const Loop*>(loop);
    for (auto worker = static_cast<int>(begin); worker < end; ++worker) {
      int previous = -1;
      for (int other = 0; other < claims.workers(); ++other) {
        const int owner = (worker + other) % claims.workers();
        while (const std::optional<int> item = claims.claim(owner, forwards == (other == 0))) {
          function(context, *item, std::exchange(previous, *item), worker);
        }
      }
    }
  }
};

}  // namespace

void set_threads(int threads) {
  omp_set_num_threads(threads);
  sharing = threads > 1 ? std::make_unique<Sharing>(threads) : nullptr;
}

int thread_count() { return sharing ? sharing->claims.workers() : 1; }

void detail::run_items(int count, std::int64_t weight, ItemFunction function, const void* context) {
  constexpr std::int64_t kWorthSharing = 1 << 14;
  if (weight < kWorthSharing || count == 1 || !sharing) {
    for (int item = 0; item < count; ++item) {
      function(context, item, item - 1, 0);
    }
    return;
  }
  Claims& claims = sharing->claims;
  claims.reset(count);
  // The last cache holds what was touched last, so each large loop begins where the last one ended.
  constexpr std::int64_t kLarge = 1 << 20;
  sharing->forwards = sharing->forwards != (weight >= kLarge);
  const Loop loop{claims, sharing->forwards || weight < kLarge, function, context};
  if (Crew* crew = crew_if_crowded()) {
    crew->run(claims.workers(), Loop::work, &loop);
    return;
  }
#pragma omp parallel num_threads(claims.workers())
  Loop::work(&loop, omp_get_thread_num(), omp_get_thread_num() + 1);
}

}  // namespace convoy::kernels::cpu
