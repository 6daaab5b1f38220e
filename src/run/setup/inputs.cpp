#include "run/setup/inputs.h"

#include "base/agreement.h"
#include "base/container.h"
#include "base/signals.h"
#include "data/shards/staging.h"
#include "run/setup/data_cache.h"

namespace convoy {

std::unique_ptr<Dataset> open_data(const Session& session, const Option<Path>& folder,
                                   const DataPlaces& places, Dataset::Splits wanted) {
  World& world = session.world();
  Activity& activity = world.activity();
  const auto tick = [&, looked = Stopwatch()]() mutable {
    activity.tick();
    if (looked.seconds() > 1 && (looked.lap(), pending_stop_signal() != nullptr ||
                                                   activity.stopping || activity.asked_to_stop)) {
      throw Error("stopped on request while preparing the data; the same command starts again");
    }
  };
  Path cached;
  together(world, [&] {
    if (const Path& given = *folder; world.is_root() && is_unpacked_source(given)) {
      cached = pack_into_cache(given, places.cache, session.environment(), world.logger(), tick);
    }
  });
  cached = world.gather(cached).front();
  std::unique_ptr<Dataset> data;
  together(world, [&] {
    if (!cached.empty() && !std::filesystem::exists(cached)) {
      throw InputError("this node cannot see {}; give --data-cache a folder that all nodes share{}",
                       cached.string(), mount_hint(cached));
    }
    data = std::make_unique<Dataset>(cached.empty() ? *folder : cached, wanted);
    if (!places.staging.empty()) {
      data = std::make_unique<Dataset>(stage_shards(*data, places.staging, tick));
    }
    data->check_if_small(world.rank(), world.size());
  });
  return data;
}

WeightsFile load_weights(World& world, const Option<Path>& file) {
  WeightsSource source;
  together(world, [&] {
    const Path path = file.located();
    source = world.is_root() ? WeightsSource::read(path) : WeightsSource{};
  });
  source.path = world.gather(source.path).front();
  source.config = world.gather(source.config).front();
  share_bytes(world, source.bytes);
  WeightsFile weights;
  together(world, [&] { weights = WeightsFile::parse(source); });
  return weights;
}

}  // namespace convoy
