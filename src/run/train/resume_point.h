// What a job starts from: its run's own checkpoint, the one that it forks, or initial weights.
#pragma once

#include "base/world.h"
#include "compiler/runtime/engine.h"
#include "run/train/run_folder.h"
#include "run/train/run_length.h"
#include "run/weights/weights_file.h"

namespace convoy {

struct ResumePoint {
  Checkpoint checkpoint;
  Path path;
  bool fork = false;

  ModelSpec model() const;
  std::vector<std::string> classes() const;
  // Puts a fork's classifier into the order of the `data`'s classes, or throws.
  void match_fork(const Graph& network, const std::vector<std::string>& data,
                  ClassMatching matching);
  // Where it lies in a run of this length. Throws if it cannot be continued there.
  Progress progress_on(const RunLength& length) const;
  // Its state, for Engine::start().
  std::vector<std::byte> state_for(const Engine& engine, const Platform& platform) const;
};

// All ranks call it together; rank 0 reads. `folder` is null on the others. `parent` is a
// checkpoint or a run to fork if the folder has no checkpoint yet, and may be empty.
std::optional<ResumePoint> find_resume_point(World& world, RunFolder* folder, const Path& parent);

// For a job without a resume point: drawn from the seed, or from `init` unless that is null.
NamedTensors first_weights(const Graph& network, const Dataset& data, const TrainConfig& config,
                           const WeightsFile* init, const World& world);

}  // namespace convoy
