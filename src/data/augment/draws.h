// Successive random draws, for one sample or one batch.
#pragma once

#include "kernels/common/sampling.h"

namespace convoy {

struct Draws {
  kernels::Random random;
  std::uint64_t counter;

  double uniform() { return random.uniform(counter++); }
  int below(int bound) { return random.below(counter++, bound); }
};

// All that a sample's augmentation follows from.
struct Showing {
  std::int64_t seed = 0;
  std::int64_t epoch = 0;
  std::int64_t sample = 0;  // where an epoch repeats samples, each repeat has its own number

  Draws draws(kernels::Purpose purpose) const {
    return {kernels::Random(seed, purpose, epoch),
            static_cast<std::uint64_t>(sample) * kernels::kDrawsPerSample};
  }
};

}  // namespace convoy
