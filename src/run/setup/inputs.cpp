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
  const Path& cached = data.cached = world.gather(data.cached).front();
  together_on_nodes(session, [&] {
    if (!cached.empty() && !path_exists(cached)) {
      throw InputError("this node cannot see {}; give --data-cache a folder that all nodes share{}",
                       cached.string(), mount_hint(cached));
    }
    data.dataset = std::make_unique<Dataset>(cached.empty() ? data.given : cached, wanted, tick);
    std::int64_t closed = 0;
    for (Split& split : data.dataset->splits()) {
      closed += split.closed_files();
      if (!cached.empty()) {
        split.make_disposable();
      }
    }
    if (closed > 0 && world.is_root()) {
      world.logger().warning(fmt::format(
          "{} shard(s) are opened for each read, since no more than {} files may be open; raise "
          "`ulimit -Hn`, or pack with a larger --shard-mb",
          closed, raise_open_file_limit()));
    }
    if (!places.staging.empty()) {
      stage_shards(*data.dataset, places.staging,
                   session.local_rank() == 0 ? world.logger() : silent_logger(), tick);
    }
    data.dataset->check_if_small(world.rank(), world.size());
    if (places.fold) {
      data.dataset->take_fold(*places.fold);
    }
  });
  return data;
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
  source.path = world.gather(source.path).front();
  source.config = world.gather(source.config).front();
  source.preprocessor = world.gather(source.preprocessor).front();
  share_bytes(world, source.bytes);
  WeightsFile weights;
  together(world, [&] { weights = WeightsFile::parse(source, chosen); });
  weights.hash = source.hash();
  return weights;
}

}  // namespace convoy
