#include "data/shards/sampler.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"
#include "kernels/common/sampling.h"

namespace convoy {

Share Share::of(int global_batch, int rank, int ranks) {
  const int even = global_batch / ranks;
  const int spare = global_batch % ranks;
  return {global_batch, rank * even + std::min(rank, spare), even + (rank < spare ? 1 : 0)};
}

Sampler Sampler::training(std::int64_t samples, Share share, Sampling sampling,
                          std::int64_t epoch) {
  return {samples, samples / share.global_batch, share, std::move(sampling), epoch};
}

Sampler Sampler::evaluation(std::int64_t samples, Share share) {
  return {
      samples, ceil_div<std::int64_t>(samples, share.global_batch), share, {.shuffle = false}, 0};
}

Sampler Sampler::spot_check(std::int64_t samples, Share share, std::int64_t count,
                            bool are_shuffled) {
  Sampler some{samples,
               ceil_div<std::int64_t>(count, share.global_batch),
               share,
               {.shuffle = !are_shuffled},
               0};
  some.places_ = count;
  return some;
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
          .shifts = sampling_.augmentation.shifts ? 1 : 0,
          .flips = std::llround(sampling_.augmentation.hflip * kAlways),
          .samples = samples_,
          .place = (skipped_ + step) % whole_pass * share_.global_batch + share_.first,
          .wraps = trains() ? 1 : 0};
}

std::int64_t Sampler::sample_at(const Cursor& cursor, int position) const {
  if (sampling_.blocks) {
    return sampling_.blocks->sample_at(cursor.epoch, cursor.place + position);
  }
  const std::int64_t draw = kernels::sample_at(cursor, position);
  return sampling_.balance ? sampling_.balance->sample_at(cursor, draw) : draw;
}

int Sampler::counted(std::int64_t step) const {
  return static_cast<int>(std::clamp<std::int64_t>(places_ - cursor(step).place, 0, share_.count));
}

}  // namespace convoy
