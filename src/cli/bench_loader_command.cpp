#include "cli/data_options.h"
#include "cli/image_options.h"
#include "cli/json_output.h"
#include "data/loader.h"

namespace convoy {
namespace {

constexpr int kSamplesAhead = 512;

struct HostRing {
  HostRing(int batch, const Shape& image, std::size_t count)
      : images(count * batch * image.elements()), labels(count * batch), picks(count * batch) {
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

void bench_loader(const Options& options) {
  const Dataset data(options.text("data"));
  const Sampling sampling = read_augmentation(options);
  const Framing framing = Framings::of(data.image(), sampling, read_sizing(options)).training;
  const int workers = read_workers(options);
  const double duration = options.seconds("seconds");
  const auto batch =
      static_cast<int>(std::min(options.integer("batch-size", 1, 1 << 16), data.train().size()));
  const Sampler sampler =
      Sampler::training(data.train().size(), Share::of(batch, 0, 1), sampling, 1);
  const HostRing ring(batch, framing.image, std::max(kSamplesAhead / batch, 2));
  Loader loader(data.train(), framing, sampler, INT64_MAX, ring.slots, workers);

  // Timing starts with the first batch, and so leaves out only the start of the threads.
  loader.await(0);
  std::int64_t steps = 0;
  const Stopwatch watch;
  for (; watch.seconds() < duration || steps < std::ssize(ring.slots); loader.await(++steps)) {
    loader.release();
  }
  const double rate = static_cast<double>(steps * batch) / watch.seconds();
  if (options.flag("json")) {
    print_json({{"images_per_s", rate}, {"workers", workers}, {"images", steps * batch}});
  } else {
    fmt::print("{:.0f} images/s of {}x{}x{}, with {} worker(s)\n", rate, framing.image.h,
               framing.image.w, framing.image.c, workers);
  }
}

}  // namespace

Command bench_loader_command() {
  using enum ValueKind;
  return {{.name = "bench loader",
           .summary = "Time the loader alone; it reads and decodes every sample afresh",
           .example = "convoy bench loader --data data/imagenet --augment imagenet --workers 9",
           .groups = {{"Data",
                       {{"data", text, "DIR", "a folder of shards"},
                        workers_option(),
                        {"batch-size", number, "N", "", "128"}}},
                      augmentation_options(),
                      preprocessing_options(),
                      {"Measurement",
                       {{"seconds", text, "TIME", "how long to go on", "3"},
                        {"json", flag, "", "print JSON"}}}}},
          on_rank_0(bench_loader)};
}

}  // namespace convoy
