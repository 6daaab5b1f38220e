// Successive random draws, for one sample or one batch.
#pragma once

#include "kernels/common/random.h"

namespace convoy {

struct Draws {
  kernels::Random random;
  std::uint64_t counter;

  double uniform() { return random.uniform(counter++); }
  int below(int bound) { return random.below(counter++, bound); }
};

}  // namespace convoy
