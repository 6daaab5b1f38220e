#include "data/shards/block_cache.h"

#include <barrier>

#include "data/pack/pack.h"
#include "data/shards/dataset.h"
#include "data/shards/loader.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

constexpr int kBlockSamples = 403;
constexpr int kSampleBytes = 24;

struct BlockCase {
  int global_batch;
  int virtual_nodes;
  int window;
  int ranks;
  std::vector<int> own;  // the node's ranks
  bool mixes;
  std::int64_t first_step;
};

class Blocks : public testing::TestWithParam<BlockCase> {
 protected:
  Blocks() {
    pack(test::numbered_source(kBlockSamples, 0), folder.path(),
         {.shard_bytes = std::int64_t{90} * kSampleBytes});
  }

  // As the trainer does: a loader for each epoch, and all ranks in step.
  static void train(const Split& split, const Sampling& sampling, Share share, BlockCache& cache,
                    BlockCache::Steps steps, std::barrier<>& all) {
    const int width = share.count + (GetParam().mixes ? 1 : 0);
    std::vector images(3, Bytes(std::size_t{kSampleBytes} * width));
    std::vector labels(3, std::vector<std::int32_t>(width));
    std::vector picks(3, std::vector<Pick>(width));
    std::vector<HostBatch> slots(3);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      slots[i] = {images[i], labels[i], picks[i]};
    }
    const std::int64_t length = sampling.blocks->steps();
    for (std::int64_t at = steps.first; at < steps.end;) {
      const Sampler sampler =
          Sampler::training(split.size(), share, sampling, at / length + 1).after(at % length);
      const std::int64_t count = std::min(sampler.steps(), steps.end - at);
      Loader loader(split, {split.header().image}, sampler, count, slots, 2, {&cache});
      for (std::int64_t step = 0; step < count; ++step, ++at) {
        loader.await(step);
        const HostBatch& batch = slots[slot_of(step, slots)];
        for (int i = 0; i < width; ++i) {
          const std::span pixels = batch.images.subspan(std::size_t{kSampleBytes} * i);
          const std::int64_t sample = sampler.sample_at(sampler.cursor(step), i);
          EXPECT_EQ(pixels[0] + 256 * pixels[1], sample);
          EXPECT_EQ(batch.labels[i], sample % 3);
        }
        all.arrive_and_wait();
        loader.release();
      }
    }
  }

  test::TempFolder folder;
};

TEST_P(Blocks, ReachEveryRankOfANodeInTheSamplersOrder) {
  const BlockCase& own = GetParam();
  const Sampling sampling{
      .blocks = std::make_shared<BlockOrder>(BlockOrder::Request{
          kBlockSamples, kSampleBytes, own.global_batch, 1, own.virtual_nodes, own.window})};
  std::vector<Share> shares(own.own.size());
  std::ranges::transform(own.own, shares.begin(),
                         [&](int rank) { return Share::of(own.global_batch, rank, own.ranks); });
  const BlockPlan plan(*sampling.blocks, Dataset(folder.path()).train(), shares, own.mixes);
  const SharedMemory memory = SharedMemory::create(plan.bytes);
  const BlockCache::Steps steps{own.first_step, 3 * sampling.blocks->steps() - 1};
  std::barrier all(std::ssize(shares));
  std::vector<std::jthread> ranks;
  ranks.reserve(shares.size());
  for (int rank = 0; rank < std::ssize(shares); ++rank) {
    ranks.emplace_back([&, rank] {
      const Dataset data(folder.path());
      std::optional<SharedMemory> attached = SharedMemory::attach(memory.key());
      if (!attached) {
        FAIL();
      }
      BlockCache cache(*sampling.blocks, data.train(), plan, rank, std::move(*attached), steps);
      train(data.train(), sampling, shares[rank], cache, steps, all);
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, Blocks,
                         testing::Values(BlockCase{10, 3, 16, 1, {0}, false, 0},
                                         BlockCase{10, 1, 1, 4, {0, 1, 2, 3}, true, 0},
                                         BlockCase{30, 7, 5, 3, {0, 1, 2}, true, 9},
                                         BlockCase{16, 2, 9, 8, {1, 3, 5, 7}, true, 31},
                                         BlockCase{12, 12, 8, 6, {2, 3}, false, 32}));

TEST(SharedMemory, IsNotAttachedUnderAnotherMark) {
  const SharedMemory memory = SharedMemory::create(8);
  EXPECT_FALSE(SharedMemory::attach(memory.key() + "0"));
  EXPECT_FALSE(SharedMemory::attach(""));
}

}  // namespace
}  // namespace convoy
