#include "data/sampler.h"

#include <algorithm>

#include "base/shape.h"
#include "kernels/common/random.h"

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

std::optional<std::int64_t> Sampler::sample(std::int64_t step, int position) const {
  const std::int64_t place = step * share_.global_batch + share_.first + position;
  if (place >= samples_) {
    return std::nullopt;
  }
  if (!sampling_.shuffle) {
    return place;
  }
  return kernels::Random(sampling_.seed, kernels::Purpose::shuffle, epoch_)
      .permute(place, samples_);
}

Pick Sampler::augmentation(std::int64_t sample) const {
  if (sampling_.augmentation == Augmentation::none) {
    return {};
  }
  constexpr int kDrawsPerSample = 64;  // room for more augmentations without changing these draws
  const kernels::Random random(sampling_.seed, kernels::Purpose::augment, epoch_);
  const std::uint64_t first = sample * kDrawsPerSample;
  return {.shift_y = random.below(first, 2 * kCropPadding + 1) - kCropPadding,
          .shift_x = random.below(first + 1, 2 * kCropPadding + 1) - kCropPadding,
          .flip = random.below(first + 2, 2)};
}

}  // namespace convoy
