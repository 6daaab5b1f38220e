#include "data/shards/sampler.h"

#include <algorithm>

#include "base/shape.h"

namespace convoy {

Share Share::of(int global_batch, int rank, int ranks) {
  const int even = global_batch / ranks;
  const int spare = global_batch % ranks;
  return {global_batch, rank * even + std::min(rank, spare), even + (rank < spare ? 1 : 0)};
}

Sampler Sampler::training(std::int64_t samples, Share share, Sampling sampling,
                          std::int64_t epoch) {
  return {samples, samples / share.global_batch, share, sampling, epoch};
}

Sampler Sampler::evaluation(std::int64_t samples, Share share) {
  return {
      samples, ceil_div<std::int64_t>(samples, share.global_batch), share, {.shuffle = false}, 0};
}

Sampler Sampler::after(std::int64_t steps) const {
  Sampler rest = *this;
  rest.skipped_ += steps;
  rest.steps_ -= steps;
  return rest;
}

Cursor Sampler::cursor(std::int64_t step) const {
  const std::int64_t whole_pass = skipped_ + steps_;
  return {.seed = static_cast<std::int64_t>(sampling_.seed),
          .epoch = epoch_ + (skipped_ + step) / whole_pass,
          .shuffle = sampling_.shuffle ? 1 : 0,
          .crop_flip = sampling_.augmentation == Augmentation::crop_flip ? 1 : 0,
          .samples = samples_,
          .place = (skipped_ + step) % whole_pass * share_.global_batch + share_.first,
          .wraps = trains() ? 1 : 0};
}

}  // namespace convoy
