// Which samples a rank takes at each step, and how each is augmented.
#pragma once

#include <cstdint>
#include <memory>

#include "base/step_data.h"
#include "data/augment/augmentation.h"
#include "data/shards/balanced_order.h"
#include "data/shards/block_order.h"

namespace convoy {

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
  Augmentation augmentation;
  std::shared_ptr<const BalancedOrder> balance;  // null if an epoch has each sample once
  std::shared_ptr<const BlockOrder> blocks;      // null for one shuffle over the whole split
};

// One pass over a split. It divides samples, not shards: each step takes the next global batch of
// one order, so what is trained on does not depend on the number of ranks.
class Sampler {
 public:
  // Drops the last short batch. Epochs count from 1.
  static Sampler training(std::int64_t samples, Share share, Sampling sampling, std::int64_t epoch);
  // In order, and with every sample once: the last batch has empty positions.
  static Sampler evaluation(std::int64_t samples, Share share);

  // Likewise, of so many samples that are drawn at random, but always the same.
  // Of samples that are shuffled already, it takes the first.
  static Sampler spot_check(std::int64_t samples, Share share, std::int64_t count,
                            bool are_shuffled = false);

  // The same pass without its first steps.
  Sampler after(std::int64_t steps) const;

  std::int64_t steps() const { return steps_; }
  const Share& share() const { return share_; }
  const Sampling& sampling() const { return sampling_; }
  bool trains() const { return epoch_ > 0; }
  // kernels/common/sampling.h takes it from here to samples. Steps beyond the pass are the next
  // epochs'.
  Cursor cursor(std::int64_t step) const;
  // The sample at a position of the cursor's batch, or kNoSample.
  std::int64_t sample_at(const Cursor& cursor, int position) const;
  // How many of the positions of an evaluation's step count.
  int counted(std::int64_t step) const;

 private:
  Sampler(std::int64_t samples, std::int64_t steps, Share share, Sampling sampling,
          std::int64_t epoch)
      : samples_(samples),
        steps_(steps),
        share_(share),
        sampling_(std::move(sampling)),
        epoch_(epoch) {}

  std::int64_t samples_;
  std::int64_t steps_;
  Share share_;
  Sampling sampling_;
  std::int64_t epoch_;
  std::int64_t skipped_ = 0;
  std::int64_t places_ = samples_;  // that count
};

}  // namespace convoy
