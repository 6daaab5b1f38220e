// Which samples a rank takes at each step, and how each is augmented.
#pragma once

#include <cstdint>

#include "base/step_data.h"

namespace convoy {

enum class Augmentation : std::uint8_t { none, crop_flip, imagenet };

// A rank's slice of every global batch. The first ranks take one more when it does not divide.
struct Share {
  int global_batch = 1;
  int first = 0;
  int count = 1;

  static Share of(int global_batch, int rank, int ranks);
};

struct Sampling {
  std::uint64_t seed = 0;
  bool shuffle = true;
  Augmentation augmentation = Augmentation::none;
  bool trivial_augment = false;
  double erasing = 0;  // a probability
  double mixup = 0;    // these two are the parameter of a Beta distribution; 0 for none
  double cutmix = 0;
};

// One pass over a split. It divides samples, not shards: each step takes the next global batch of
// one order, so what is trained on does not depend on the number of ranks.
class Sampler {
 public:
  // Drops the last short batch. Epochs count from 1.
  static Sampler training(std::int64_t samples, Share share, Sampling sampling, std::int64_t epoch);
  // In order, and with every sample once: the last batch has empty positions.
  static Sampler evaluation(std::int64_t samples, Share share);

  // The same pass without its first steps.
  Sampler after(std::int64_t steps) const;

  std::int64_t steps() const { return steps_; }
  const Share& share() const { return share_; }
  const Sampling& sampling() const { return sampling_; }
  bool trains() const { return epoch_ > 0; }
  // kernels/common/sampling.h takes it from here to samples. Steps beyond the pass are the next
  // epochs'.
  Cursor cursor(std::int64_t step) const;

 private:
  Sampler(std::int64_t samples, std::int64_t steps, Share share, Sampling sampling,
          std::int64_t epoch)
      : samples_(samples), steps_(steps), share_(share), sampling_(sampling), epoch_(epoch) {}

  std::int64_t samples_;
  std::int64_t steps_;
  Share share_;
  Sampling sampling_;
  std::int64_t epoch_;
  std::int64_t skipped_ = 0;
};

}  // namespace convoy
