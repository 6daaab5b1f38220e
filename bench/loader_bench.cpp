// Times the loader on shuffled CIFAR-sized shards in the page cache. It checks every sample that it
// reads against its checksum, as in training.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <numeric>

#include "data/loader.h"
#include "data/pack.h"

namespace convoy {
namespace {

constexpr int kSamples = 20000;
constexpr int kBatch = 128;
constexpr Shape kImage{1, 32, 32, 3};

// The files are unlinked at once, and live while the dataset has them open.
Dataset make_dataset() {
  const Path folder =
      std::filesystem::temp_directory_path() / ("convoy-bench-" + std::to_string(::getpid()));
  const auto ramp = []() -> PixelReader {
    return [](std::span<std::uint8_t> pixels) { std::iota(pixels.begin(), pixels.end(), 0); };
  };
  pack({kImage, {"0"}, {{"train", std::vector<std::int32_t>(kSamples), ramp}}}, folder);
  Dataset data(folder);
  std::filesystem::remove_all(folder);
  return data;
}

struct Storage {
  std::vector<std::uint8_t> images = std::vector<std::uint8_t>(kBatch * kImage.elements());
  std::vector<std::int32_t> labels = std::vector<std::int32_t>(kBatch);
  std::vector<Pick> picks = std::vector<Pick>(kBatch);
};

void load_epoch(benchmark::State& state) {
  const auto workers = static_cast<int>(state.range(0));
  const Dataset data = make_dataset();
  std::vector<Storage> storage(workers + 2);
  std::vector<HostBatch> slots;
  slots.reserve(storage.size());
  for (Storage& own : storage) {
    slots.push_back({own.images, own.labels, own.picks});
  }
  const Sampler sampler = Sampler::training(kSamples, Share::of(kBatch, 0, 1),
                                            {.augmentation = Augmentation::crop_flip}, 1);
  while (state.KeepRunning()) {
    Loader loader(data.train(), sampler, sampler.steps(), slots, workers);
    for (std::int64_t step = 0; step < sampler.steps(); ++step) {
      loader.await(step);
      loader.release();
    }
  }
  state.SetItemsProcessed(state.iterations() * sampler.steps() * kBatch);
  state.SetBytesProcessed(state.items_processed() * kImage.elements());
}

BENCHMARK(load_epoch)
    ->ArgName("workers")
    ->Arg(1)
    ->Arg(2)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond)
    ->Repetitions(5)
    ->DisplayAggregatesOnly();

}  // namespace
}  // namespace convoy

BENCHMARK_MAIN();
