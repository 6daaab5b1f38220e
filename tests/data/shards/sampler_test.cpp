#include "data/shards/sampler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "kernels/common/sampling.h"

namespace convoy {
namespace {

using Samples = std::vector<std::int64_t>;

// What all ranks take together, in the order of the global batches.
template <class Make>
Samples taken(int global_batch, int ranks, Make make) {
  Samples all;
  for (std::int64_t step = 0; step < make(Share::of(global_batch, 0, ranks)).steps(); ++step) {
    for (int rank = 0; rank < ranks; ++rank) {
      const Share share = Share::of(global_batch, rank, ranks);
      for (int position = 0; position < share.count; ++position) {
        const std::int64_t sample = kernels::sample_at(make(share).cursor(step), position);
        if (sample != kernels::kNoSample) {
          all.push_back(sample);
        }
      }
    }
  }
  return all;
}

Samples trained(int samples, int global_batch, int ranks, Sampling sampling = {}, int epoch = 1) {
  return taken(global_batch, ranks,
               [&](Share share) { return Sampler::training(samples, share, sampling, epoch); });
}

Samples up_to(int count) {
  Samples all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

TEST(Sampler, ShufflesEverySampleInOnce) {
  for (const int count : {1, 2, 255, 256, 257, 1000, 4097}) {
    Samples order = trained(count, 1, 1);
    std::ranges::sort(order);
    EXPECT_EQ(order, up_to(count));
  }
}

TEST(Sampler, GivesTheSameGlobalBatchesAtAnyNumberOfRanks) {
  for (const int ranks : {2, 3, 7, 100}) {
    EXPECT_EQ(trained(1050, 100, ranks), trained(1050, 100, 1));
  }
}

TEST(Sampler, DropsTheLastShortBatchInTraining) {
  EXPECT_EQ(trained(1050, 100, 3, {.shuffle = false}), up_to(1000));
}

TEST(Sampler, OrdersBySeedAndEpoch) {
  EXPECT_NE(trained(500, 10, 1, {.seed = 1}, 1), trained(500, 10, 1, {.seed = 2}, 1));
  EXPECT_NE(trained(500, 10, 1, {.seed = 1}, 1), trained(500, 10, 1, {.seed = 1}, 2));
  EXPECT_NE(trained(500, 10, 1, {.seed = 1}, 2), trained(500, 10, 1, {.seed = 2}, 1));
}

// Sources are often sorted by class, so neighbours in a batch must come from anywhere.
TEST(Sampler, MixesASortedDataset) {
  constexpr int kCount = 60000;
  const Samples order = trained(kCount, 1, 1);
  std::array<int, 100> pairs{};
  for (int i = 0; i < kCount; i += 2) {
    ++pairs.at(order[i] * 10 / kCount * 10 + order[i + 1] * 10 / kCount);
  }
  double chi_square = 0;
  for (const int seen : pairs) {
    chi_square += (seen - 300.0) * (seen - 300.0) / 300;
  }
  EXPECT_LT(chi_square, 149);  // the 99.9th percentile at 99 degrees of freedom
}

TEST(Sampler, EvaluatesEverySampleOnceEvenWhenRanksOutnumberSamples) {
  for (const auto [samples, batch, ranks] : {std::array{10000, 128, 3}, std::array{3, 8, 8}}) {
    const int count = samples;
    EXPECT_EQ(taken(batch, ranks, [&](Share share) { return Sampler::evaluation(count, share); }),
              up_to(count));
  }
}

TEST(Sampler, DrawsEveryCropAndFlipAndNoOther) {
  const Sampler sampler =
      Sampler::training(5000, {}, {.augmentation = {.shifts = true, .hflip = 0.5}}, 1);
  std::set<std::array<int, 3>> seen;
  for (int sample = 0; sample < 5000; ++sample) {
    const Pick pick = kernels::pick_for(sampler.cursor(0), sample, 0);
    seen.insert({pick.shift_y, pick.shift_x, pick.flip});
  }
  EXPECT_EQ(seen.size(), 9 * 9 * 2);
  EXPECT_EQ(*seen.begin(), (std::array{-4, -4, 0}));
  EXPECT_EQ(*seen.rbegin(), (std::array{4, 4, 1}));
}

}  // namespace
}  // namespace convoy
