#include "run/setup/inputs.h"

#include "base/agreement.h"
#include "base/container.h"
#include "base/signals.h"
#include "data/shards/staging.h"
#include "run/hub/hub.h"
#include "run/setup/slurm_attempt.h"

namespace convoy {
namespace {

// Paths that an earlier attempt of this job could use, and this one cannot, are the node's fault.
void together_on_nodes(const Session& session, const std::function<void()>& work) {
  together(session.world(), [&] {
    try {
      work();
    } catch (const DamagedShard&) {
      throw;
    } catch (const InputError& error) {
      if (attempt_of(session.environment()).restarts == 0) {
        throw;
      }
      throw NodeFault("{}", error.what());
    }
  });
}

// Tells the watchdog that long work goes on, and ends it on request. Short work is finished, so
// that the run can be saved.
std::function<void()> ticker(Activity& activity) {
  return [&activity, since = Stopwatch()] {
    activity.tick();
    if (since.seconds() > 1 &&
        (activity.stopping || activity.asked_to_stop || pending_stop_signal() != nullptr)) {
      throw StoppedEarly();
    }
  };
}

}  // namespace

void OpenData::narrow(Audience& audience) const {
  audience.narrow_to(given);
  for (const Path& shard : dataset->files()) {
    // A cache's folder is private whatever it holds.
    cached.empty() ? audience.narrow_to(shard) : audience.narrow_to_mode_of(shard);
  }
}

std::vector<Path> OpenData::files() const {
  std::vector<Path> paths = dataset->files();
  paths.push_back(given);
  return paths;
}

OpenData open_data(const Session& session, const Option<Path>& folder, const DataPlaces& places,
                   Dataset::Splits wanted) {
  World& world = session.world();
  const std::function<void()> tick = ticker(world.activity());
  OpenData data;
  together_on_nodes(session, [&] {
    data.given = *folder;
    if (world.is_root() && !places.packed.empty() && is_whole_cache(places.packed, tick)) {
      data.cached = places.packed;
    } else if (world.is_root() && is_unpacked_source(data.given)) {
      data.cached = pack_into_cache(data.given, places.cache, places.reading, session.environment(),
                                    world.logger(), tick);
    }
  });
  const Path& cached = data.cached = shared_text(world, data.cached);
  const Path& own = cached.empty() ? data.given : cached;
  const auto take = [&](std::unique_ptr<Dataset> dataset) {
    data.dataset = std::move(dataset);
    for (const Split& split : data.dataset->splits()) {
      if (!cached.empty()) {
        split.shards().make_disposable();
      }
    }
    if (places.fold) {
      data.dataset->take_fold(*places.fold);
    }
  };
  together_on_nodes(session, [&] {
    if (!cached.empty() && !path_exists(cached)) {
      throw InputError("this node cannot see {}; give --data-cache a folder that all nodes share{}",
                       cached.string(), mount_hint(cached));
    }
    if (world.is_root()) {
      take(std::make_unique<Dataset>(own, wanted, tick));
    }
  });
  const bool has_roots_data = shared_text(world, own) == own;
  const std::string description =
      shared_text(world, world.is_root() && world.size() > 1 ? data.dataset->description() : "");
  together_on_nodes(session, [&] {
    if (!world.is_root()) {
      const bool is_told =
          has_roots_data && !description.empty() && path_exists(own / kManifestFile);
      take(is_told ? std::make_unique<Dataset>(own, wanted, description)
                   : std::make_unique<Dataset>(own, wanted, tick));
    }
  });
  return data;
}

void stage_data(const Session& session, const Dataset& data, const Path& place,
                std::vector<BlockOrder::Run> runs) {
  World& world = session.world();
  const NodeMap& nodes = world.nodes();
  const StagingRequest request{
      place, std::move(runs),
      nodes.node_of(world.rank()) / static_cast<double>(nodes.leaders().size())};
  const int leader = nodes.leader_of(world.rank());
  Path folder;
  const auto stage = [&](Logger& logger) {
    folder = place.empty() ? "" : stage_shards(data, request, logger, ticker(world.activity()));
  };
  together_on_nodes(session, [&] {
    if (world.rank() == leader) {
      stage(world.logger());
    }
  });
  folder = world.gather(folder)[leader];
  together_on_nodes(session, [&] {
    // One name may stand for several hosts, or a rank have a disk of its own.
    if (!folder.empty() && (folder.parent_path() / "" != place / "" || !is_own(folder))) {
      stage(silent_logger());
    }
    if (!folder.empty()) {
      use_staged_shards(data, request, folder);
    }
  });
}

void check_data(const Session& session, const Dataset& data) {
  World& world = session.world();
  if (const std::int64_t closed = std::ssize(data.files()) - ShardFiles::most_open();
      closed > 0 && world.is_root()) {
    world.logger().warning(
        fmt::format("{} or more shard(s) are opened for each read, since no more than {} files may "
                    "be open; raise "
                    "`ulimit -Hn`, or pack with a larger --shard-mb",
                    closed, raise_open_file_limit()));
  }
  together_on_nodes(session, [&] { data.check_if_small(world.rank(), world.size()); });
}

WeightsFile load_weights(const Session& session, const Option<Path>& file,
                         const Option<std::string>& model) {
  return load_weights(session, file.located(), file.text(), file.setting().folder, model);
}

WeightsFile load_weights(const Session& session, Path path, const std::string& name,
                         const Path& folder, const Option<std::string>& model) {
  World& world = session.world();
  WeightsSource source;
  ModelSpec chosen;
  together(world, [&] {
    if (model.given()) {
      chosen = ModelSpec::named(is_model_file(*model) ? model.located().string() : *model);
    }
    if (!world.is_root()) {
      return;
    }
    if (const std::optional<HubName> on_hub = HubName::parse(name, folder)) {
      path = fetch_model(*on_hub, session.environment(), world.logger(), ticker(world.activity()));
    }
    source = WeightsSource::read(path);
  });
  source.path = shared_text(world, source.path);
  source.config = shared_text(world, source.config);
  source.preprocessor = shared_text(world, source.preprocessor);
  share_bytes(world, source.bytes);
  WeightsFile weights;
  together(world, [&] { weights = WeightsFile::parse(source, chosen); });
  weights.hash = source.hash();
  return weights;
}

}  // namespace convoy
