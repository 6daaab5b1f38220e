// What a job starts from: its run's own checkpoint, the one that it forks, or first weights.
#pragma once

#include "comm/world.h"
#include "runtime/engine.h"
#include "train/course.h"
#include "train/run_folder.h"
#include "weights/weights_file.h"

namespace convoy {

struct StartingPoint {
  Checkpoint checkpoint;
  Path path;
  bool fork = false;

  // Where it lies on this job's course. Throws if it cannot be continued on it.
  Progress progress_on(const Course& course) const;
  // Its state, for Engine::start().
  std::vector<std::byte> image_for(const Engine& engine, const Platform& platform) const;
};

// All ranks call it together; rank 0 reads. `folder` is null on the others. `parent` is a
// checkpoint or a run to fork if the folder has no checkpoint yet, and may be empty.
std::optional<StartingPoint> find_starting_point(World& world, RunFolder* folder,
                                                 const Path& parent);

// For a job without a starting point: drawn from the seed, or from `init` unless that is null.
NamedTensors first_weights(const Network& network, const Dataset& data,
                           const TrainSettings& settings, const WeightsFile* init,
                           const World& world);

}  // namespace convoy
