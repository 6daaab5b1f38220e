#include "data/shards/dataset.h"
#include "data/shards/loader.h"
#include "run/api/bench.h"
#include "run/setup/device.h"
#include "run/setup/shuffling.h"

namespace convoy {
namespace {

constexpr int kSamplesAhead = 512;

struct HostRing {
  HostRing(int batch, std::size_t image_bytes, std::size_t count)
      : images(count * batch * image_bytes), labels(count * batch), picks(count * batch) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto part = [&](auto& all) {
        return std::span(all).subspan(i * all.size() / count, all.size() / count);
      };
      slots.push_back({part(images), part(labels), part(picks)});
    }
  }

  Bytes images;
  std::vector<std::int32_t> labels;
  std::vector<Pick> picks;
  std::vector<HostBatch> slots;
};

}  // namespace

LoaderBenchResult bench_loader(const LoaderBenchSpec& spec) {
  const Dataset data(*spec.data);
  Sampling sampling{.augmentation = spec.augmentation.parts()};
  const Transform transform = spec.preprocessing.resizing
                                  .transforms(data.header(), sampling.augmentation,
                                              spec.augmentation.image.is_for_imagenet())
                                  .training;
  const int workers = std::max(spec.workers.value_or(kCpuWorkers), 1);
  const double duration = *spec.seconds;
  const auto batch =
      static_cast<int>(std::min<std::int64_t>(*spec.batch_size, data.train().size()));
  const Split& split = data.train();
  const Share share = Share::of(batch, 0, 1);
  std::optional<BlockCache> blocks;
  if (*spec.shuffle == Shuffle::blocks) {
    require_shuffled(split, *spec.data);
    sampling.blocks =
        std::make_shared<BlockOrder>(BlockOrder::Request{split.size(), split.mean_bytes(), batch});
    const BlockPlan plan(*sampling.blocks, split, {&share, 1}, false);
    blocks.emplace(*sampling.blocks, split, plan, 0, SharedMemory::create(plan.bytes),
                   BlockCache::Steps{0, std::int64_t{1} << 40});
  }
  const Sampler sampler = Sampler::training(split.size(), share, sampling, 1);
  const HostRing ring(batch, transform.bytes(), std::max(kSamplesAhead / batch, 2));
  Loader loader(split, transform, sampler, INT64_MAX, ring.slots, workers,
                {blocks ? &*blocks : nullptr});

  // Timing starts with the first batch, and so leaves out only the start of the threads.
  loader.await(0);
  std::int64_t steps = 0;
  const Stopwatch watch;
  for (; watch.seconds() < duration || steps < std::ssize(ring.slots); loader.await(++steps)) {
    loader.release();
  }
  const double rate = static_cast<double>(steps * batch) / watch.seconds();
  return {rate, workers, steps * batch, transform.image};
}

}  // namespace convoy
