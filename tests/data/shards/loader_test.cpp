#include "data/shards/loader.h"

#include <array>

#include "data/pack/pack.h"
#include "data/shards/dataset.h"
#include "kernels/common/sampling.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

constexpr int kBatch = 7;
constexpr std::size_t kImageBytes = 24;

class Loading : public testing::Test {
 protected:
  Loading() {
    pack(test::numbered_source(500, 10), folder.path(), {.shard_bytes = 150 * kImageBytes});
    for (Storage& own : storage_) {
      slots.push_back({own.images, own.labels, own.picks});
    }
  }

  test::TempFolder folder;
  std::vector<HostBatch> slots;
  Sampler sampler = Sampler::training(500, Share::of(kBatch, 0, 1),
                                      {.augmentation = {.shifts = true, .hflip = 0.5}}, 1);

 private:
  struct Storage {
    std::array<std::uint8_t, kBatch * kImageBytes> images;
    std::array<std::int32_t, kBatch> labels;
    std::array<Pick, kBatch> picks;
  };
  std::array<Storage, 3> storage_{};
};

TEST_F(Loading, DeliversTheSamplersBatchesAcrossShardsWithAnyNumberOfWorkers) {
  const Dataset data(folder.path());
  for (const int workers : {1, 2, 8}) {
    Loader loader(data.train(), {data.image()}, sampler, sampler.steps(), slots, workers);
    for (std::int64_t step = 0; step < sampler.steps(); ++step) {
      loader.await(step);
      const HostBatch& batch = slots[slot_of(step, slots)];
      for (int i = 0; i < kBatch; ++i) {
        const std::int64_t sample = kernels::sample_at(sampler.cursor(step), i);
        const Pick drawn = kernels::pick_for(sampler.cursor(step), sample, i);
        ASSERT_EQ(batch.images[i * kImageBytes] + 256 * batch.images[i * kImageBytes + 1], sample);
        ASSERT_EQ(batch.labels[i], sample % 3);
        ASSERT_THAT(batch.picks[i],
                    testing::FieldsAre(i, drawn.shift_y, drawn.shift_x, drawn.flip));
      }
      loader.release();
    }
  }
}

TEST_F(Loading, LeavesPositionsPastTheEndUnlabelled) {
  const Dataset data(folder.path());
  Loader loader(*data.val(), {data.image()}, Sampler::evaluation(10, Share::of(kBatch, 0, 1)), 2,
                slots, 1);
  loader.await(1);
  EXPECT_THAT(slots[1].labels,
              testing::ElementsAre(1, 2, 0, kNoLabel, kNoLabel, kNoLabel, kNoLabel));
}

TEST_F(Loading, PassesOnAWorkersFailure) {
  const Dataset data(folder.path());
  std::filesystem::resize_file(folder / "train-00001.h5", 100);
  const auto read_all = [&] {
    Loader loader(data.train(), {data.image()}, sampler, sampler.steps(), slots, 2);
    for (std::int64_t step = 0; step < sampler.steps(); ++step) {
      loader.await(step);
      loader.release();
    }
  };
  EXPECT_THAT(read_all, test::refuses("train-00001.h5"));
}

}  // namespace
}  // namespace convoy
