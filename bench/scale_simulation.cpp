// What jobs of 64 to 4,096 ranks would ask of the file system and of rank 0, on 400 million
// samples.
//
//   build/bench/scale_simulation FOLDER
//
// The dataset is one sparse shard under 9,900 names, which it makes in FOLDER and removes again.
// One node's four ranks read it as processes, with the real manifest, order and cache, but decode
// nothing. Their counts are multiplied by the nodes, and by the pace of a GPU. Every rank's
// watchdog runs, on a simulated clock.
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "base/text.h"
#include "data/shards/block_cache.h"
#include "data/shards/dataset.h"
#include "tests/support/simulated_job.h"

namespace convoy {
namespace {

constexpr int kShards = 9'900;
constexpr std::int64_t kShardSamples = 40'404;
constexpr std::int64_t kSampleBytes = 26 << 10;
constexpr int kClasses = 21'841;
constexpr int kNodeRanks = 4;
constexpr int kBatch = 256;
constexpr double kImagesPerSecond = 2500;  // of a rank
constexpr double kTimeout = 30;

void make_dataset(const Path& folder) {
  Manifest manifest{{.image = {1, 0, 0, 3},
                     .normalisation = {{0.5, 0.5, 0.5}, {0.25, 0.25, 0.25}},
                     .sides = {256, 512, 256, 512},
                     .shuffled = true}};
  for (int label = 0; label < kClasses; ++label) {
    manifest.header.classes.push_back(std::to_string(label));
  }
  const Bytes zeros(kSampleBytes);
  auto index = std::make_shared<ShardIndex>(0, std::vector<std::int64_t>{0});
  for (std::int64_t row = 0; row < kShardSamples; ++row) {
    index->offsets.push_back((row + 1) * kSampleBytes);
    index->checksums.push_back(sample_checksum(zeros, index->labels.emplace_back(row % kClasses)));
  }
  ShardEntry entry = write_shard_frame(folder / "shard", manifest.header, *index, {});
  for (entry.name = {"train"}; entry.name.number < kShards; ++entry.name.number) {
    std::filesystem::create_symlink("shard", folder / entry.name.file_name());
    manifest.shards.push_back(entry);
  }
  manifest.censuses["train"] =
      take_census(manifest.header, kShards, [&](std::size_t /*shard*/) { return index; });
  write_file(folder / kManifestFile, manifest.text());
}

double figure_in(const char* file, const std::string& key) {
  std::ifstream stream(file);
  double value = 0;
  for (std::string word; stream >> word && word != key;) {
  }
  stream >> value;
  return value;
}

// Of this process so far. A shard stays open once it has been opened.
struct Usage {
  double reads = figure_in("/proc/self/io", "syscr:");
  double bytes = figure_in("/proc/self/io", "rchar:");
  double opens = static_cast<double>(
      std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")));
  double memory = 1024 * figure_in("/proc/self/status", "VmHWM:");
  double samples = 0;
};

struct Job {
  Path folder;
  std::string description;
  int ranks;

  // Those of a node in the middle.
  Share share_of(int local_rank) const {
    return Share::of(kBatch * ranks, ranks / 2 + local_rank, ranks);
  }
};

std::int64_t read_globally(const Job& job, const Split& split, int local_rank) {
  constexpr std::int64_t kSteps = 300;
  const Sampler sampler = Sampler::training(split.size(), job.share_of(local_rank), {}, 1);
  Bytes buffer;
  for (std::int64_t i = 0; i < kSteps * kBatch; ++i) {
    split.fetch(sampler.sample_at(sampler.cursor(i / kBatch), static_cast<int>(i % kBatch)),
                buffer);
  }
  return kSteps * kBatch;
}

struct Blocks {
  Blocks(const Job& job, const Split& split)
      : order(std::make_shared<BlockOrder>(
            BlockOrder::Request{split.size(), split.mean_bytes(), kBatch * job.ranks})),
        plan(*order, split,
             std::array{job.share_of(0), job.share_of(1), job.share_of(2), job.share_of(3)}, false),
        memory(SharedMemory::create(plan.bytes)) {}

  // For an epoch, or else until each virtual node has gone through a shard's worth.
  std::int64_t read(const Job& job, const Split& split, int local_rank) {
    const std::int64_t steps = std::min(order->steps(), kShardSamples / order->width_of(0));
    const Sampler sampler =
        Sampler::training(split.size(), job.share_of(local_rank), {.blocks = order}, 1);
    BlockCache cache(*order, split, plan, local_rank, std::move(memory), {0, steps});
    const std::atomic<bool> never = false;
    for (std::int64_t step = 0; step < steps; cache.loaded(sampler.cursor(step++))) {
      for (int position = 0; position < kBatch; ++position) {
        const auto found = cache.find(sampler.cursor(step), position, never);
        if (!found || found->sample != sampler.sample_at(sampler.cursor(step), position)) {
          throw Error("the cache lacks position {} of step {}", position, step);
        }
      }
    }
    return steps * kBatch;
  }

  std::shared_ptr<const BlockOrder> order;
  BlockPlan plan;
  SharedMemory memory;
};

// The node's sums, and the most memory of any of its ranks.
Usage run_node(const Job& job, const std::function<std::int64_t(const Split&, int)>& read) {
  const SharedMemory results = SharedMemory::create(kNodeRanks * sizeof(Usage));
  const std::span by_rank(reinterpret_cast<Usage*>(results.data()), kNodeRanks);
  for (int rank = 0; rank < kNodeRanks; ++rank) {
    if (::fork() == 0) {
      const Dataset data(job.folder, Dataset::Splits::for_training, job.description);
      const Usage before;
      const auto samples = static_cast<double>(read(data.train(), rank));
      const Usage after;
      by_rank[rank] = {after.reads - before.reads, after.bytes - before.bytes,
                       after.opens - before.opens, after.memory, samples};
      ::_exit(0);
    }
  }
  for (int status = 0; ::wait(&status) > 0;) {
    if (status != 0) {
      throw Error("a rank failed");
    }
  }
  Usage node{0, 0, 0, 0};
  for (const Usage& own : by_rank) {
    node = {node.reads + own.reads, node.bytes + own.bytes, node.opens + own.opens,
            std::max(node.memory, own.memory), node.samples + own.samples};
  }
  return node;
}

void print_reading(const char* order, const Job& job, const Usage& node) {
  const double scale = job.ranks * kImagesPerSecond / node.samples;
  fmt::print(
      "  {:6}  {:.0f} reads/s, {:.1f} opens/s, {:.1f} GB/s ({:.3f} times its samples), {:.0f} MiB "
      "a "
      "rank, over {:.0f} s\n",
      order, node.reads * scale, node.opens * scale, 1e-9 * node.bytes * scale,
      node.bytes / node.samples / kSampleBytes, node.memory / (1 << 20),
      node.samples / kNodeRanks / kImagesPerSecond);
}

void print_watching(int ranks) {
  test::SimulatedJob job(ranks, kNodeRanks, kTimeout);
  const bool is_well = !job.run(20);
  const double rate = static_cast<double>(job.messages_of(0)) / job.clock;
  const double frozen_at = job.clock;
  job.frozen = {ranks - 2};
  const std::optional<Failure> verdict = job.run(2 * kTimeout);
  if (!is_well || !verdict || verdict->sick_rank != ranks - 2) {
    throw Error("the watchdog did not name the frozen rank");
  }
  fmt::print(
      "  rank 0  {:.0f} heartbeats/s in and out, and {} messages for each gathering of figures; it "
      "names a frozen rank {:.1f} s after the timeout\n",
      rate, job.nodes().children_of(0).size(), job.clock - frozen_at - kTimeout);
}

void simulate(const Path& folder) {
  make_dataset(folder);
  const Dataset data(folder);
  const std::string description = data.description();
  fmt::print("{} samples in {} shards, with a manifest of {}\n", with_commas(data.train().size()),
             with_commas(kShards), human_bytes(description.size()));
  for (const int ranks : {64, 512, 4096}) {
    const Job job{folder, description, ranks};
    Blocks blocks(job, data.train());
    fmt::print("{} ranks, {} virtual nodes, blocks of {}, windows of {}, {} of cache a node\n",
               ranks, blocks.order->virtual_nodes(), blocks.order->block(), blocks.order->window(),
               human_bytes(blocks.plan.bytes));
    print_reading("global", job, run_node(job, [&](const Split& split, int rank) {
                    return read_globally(job, split, rank);
                  }));
    print_reading("blocks", job, run_node(job, [&](const Split& split, int rank) {
                    return blocks.read(job, split, rank);
                  }));
    print_watching(ranks);
  }
}

}  // namespace
}  // namespace convoy

int main(int count, char** words) try {
  if (count != 2) {
    throw convoy::Error("give a FOLDER on a disk that has sparse files");
  }
  const convoy::Path folder = convoy::Path(words[1]) / fmt::format("simulated-{}", ::getpid());
  std::filesystem::create_directories(folder);
  convoy::simulate(folder);
  std::filesystem::remove_all(folder);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "scale_simulation: %s\n", error.what());
  return 1;
}
