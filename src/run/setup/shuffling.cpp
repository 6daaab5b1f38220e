#include "run/setup/shuffling.h"

#include "base/agreement.h"
#include "base/cgroup.h"
#include "base/text.h"
#include "run/setup/resuming.h"

namespace convoy {
namespace {

constexpr double kMostAmplification = 1.3;

BlockPlan plan_for(std::span<const int> ranks, int size, const BlockOrder& order,
                   const Split& train, bool mixes) {
  std::vector<Share> shares;
  for (const int rank : ranks) {
    shares.push_back(Share::of(order.global_batch(), rank, size));
  }
  return {order, train, shares, mixes};
}

BlockPlan plan_for(std::span<const int> ranks, const World& world, const TrainConfig& config,
                   const Split& train) {
  return plan_for(ranks, world.size(), *config.sampling.blocks, train, config.step.mixes);
}

void refuse_other_orders(const LoaderOptions& options) {
  if (*options.no_shuffle) {
    throw InputError("--no-shuffle and --shuffle blocks contradict each other; keep one");
  }
  if (*options.balanced_sampling) {
    throw InputError(
        "--balanced-sampling draws samples from all over the data, and --shuffle blocks reads each "
        "block once; use --class-weights balanced, or --shuffle global");
  }
}

// Where the data does not fit into a node's memory, and the blocks easily do.
bool blocks_would_help(const LoaderOptions& options, const BlockOrder& order, const Split& train,
                       const RunStart& start) {
  if (!train.header().shuffled || *options.no_shuffle || *options.balanced_sampling ||
      train.bytes() <= start.node_memory) {
    return false;
  }
  return plan_for(start.first_node, start.ranks, order, train, false).bytes <=
         start.node_memory / 2;
}

void require_memory_for(std::size_t bytes) {
  if (bytes > memory_limit() / 4 * 3) {
    throw InputError(
        "--shuffle blocks would cache {} on a node, of the job's {}; ask for more memory or more "
        "nodes, or start a run with a smaller --shuffle-window",
        human_bytes(bytes), human_bytes(memory_limit()));
  }
}

void tell_of_blocks(const World& world, const TrainConfig& config, const Split& train,
                    std::size_t cache_bytes) {
  const BlockOrder& order = *config.sampling.blocks;
  double amplification = 0;
  for (const int leader : world.nodes().leaders()) {
    for (const auto& stream :
         plan_for(world.nodes().mates_of(leader), world, config, train).streams) {
      amplification += 1.0 * order.width_of(stream.node) / order.global_batch();
    }
  }
  world.logger().info(fmt::format(
      "order  blocks of {} samples, in windows of {} on {} virtual nodes; {} of cache a node",
      order.block(), order.window(), order.virtual_nodes(), human_bytes(cache_bytes)));
  if (amplification > kMostAmplification) {
    world.logger().warning(fmt::format(
        "the {} nodes share virtual nodes, and so read the data {:.1f} times an epoch; start a run "
        "of this size with --virtual-nodes {}",
        world.nodes().leaders().size(), amplification, world.size()));
  }
}

}  // namespace

void require_shuffled(const Split& train, const Path& folder) {
  if (!train.header().shuffled) {
    throw InputError(
        "--shuffle blocks needs shards whose samples are mixed, and those of {} are in their "
        "source's order; pack them again with `convoy pack --shuffle`, or give --shuffle global",
        folder.string());
  }
}

void resolve_shuffle(TrainSpec& spec, const Split& train, const RunStart& start,
                     TrainConfig& config) {
  LoaderOptions& options = spec.loader;
  if (start.resume != nullptr && !start.resume->fork) {
    const Metadata earlier = recorded_settings(*start.resume);
    if (*options.shuffle == Shuffle::automatic) {
      options.shuffle.clear();
    }
    for (OptionBase* option : std::initializer_list<OptionBase*>{
             &options.shuffle, &options.virtual_nodes, &options.shuffle_window}) {
      option->inherit(earlier.at(option->key()), start.resume->path);
    }
  }
  if (options.virtual_nodes.setting().origin > Origin::record) {
    options.virtual_nodes.within(syntax::integer(1, config.step.global_batch));
  }
  const auto order = std::make_shared<BlockOrder>(BlockOrder::Request{
      train.size(), train.mean_bytes(), config.step.global_batch, config.sampling.seed,
      options.virtual_nodes.get(), options.shuffle_window.get()});
  if (*options.shuffle == Shuffle::automatic) {
    options.shuffle.settle(blocks_would_help(options, *order, train, start) ? Shuffle::blocks
                                                                            : Shuffle::global);
  }
  if (*options.shuffle == Shuffle::global) {
    options.virtual_nodes.clear();
    options.shuffle_window.clear();
    return;
  }
  refuse_other_orders(options);
  require_shuffled(train, config.data);
  options.virtual_nodes.settle(order->virtual_nodes());
  options.shuffle_window.settle(static_cast<int>(order->window()));
  config.sampling.blocks = order;
}

std::vector<BlockOrder::Run> samples_of_node(const World& world, const TrainConfig& config,
                                             const Split& train) {
  std::vector<BlockOrder::Run> runs;
  if (config.sampling.blocks && world.nodes().leaders().size() > 1) {
    const BlockPlan plan = plan_for(world.nodes().mates_of(world.rank()), world, config, train);
    for (const BlockPlan::Stream& stream : plan.streams) {
      runs.push_back(config.sampling.blocks->range_of(stream.node));
    }
  }
  return runs;
}

std::unique_ptr<BlockCache> open_block_cache(World& world, const TrainConfig& config,
                                             const Split& train, BlockCache::Steps steps) {
  if (!config.sampling.blocks) {
    return nullptr;
  }
  const int rank = world.rank();
  std::span mates = world.nodes().mates_of(rank);
  BlockPlan plan = plan_for(mates, world, config, train);
  std::optional<SharedMemory> memory;
  together(world, [&] {
    require_memory_for(plan.bytes);
    if (rank == mates.front()) {
      memory = SharedMemory::create(plan.bytes);
    }
  });
  const std::string key = world.gather(memory ? memory->key() : "")[mates.front()];
  if (!memory) {
    memory = SharedMemory::attach(key);
  }
  const std::vector<std::string> apart = world.gather(memory ? "" : "x");
  std::unique_ptr<BlockCache> cache;
  together(world, [&] {
    if (world.is_root()) {
      tell_of_blocks(world, config, train, plan.bytes);
    }
    // Ranks in containers of their own have a cache each.
    if (!memory || std::ranges::any_of(mates, [&](int mate) { return !apart[mate].empty(); })) {
      const std::size_t caches = std::exchange(mates, {&rank, 1}).size();
      plan = plan_for(mates, world, config, train);
      require_memory_for(caches * plan.bytes);
      memory = SharedMemory::create(plan.bytes);
    }
    cache = std::make_unique<BlockCache>(*config.sampling.blocks, train, std::move(plan),
                                         std::ranges::find(mates, rank) - mates.begin(),
                                         std::move(*memory), steps);
  });
  return cache;
}

}  // namespace convoy
