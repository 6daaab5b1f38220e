// The training loop.
#pragma once

#include <optional>

#include "train/divergence.h"
#include "train/save_schedule.h"
#include "train/saver.h"
#include "train/starting_point.h"
#include "train/stop_request.h"
#include "weights/weights_file.h"

namespace convoy {

enum class Outcome : std::uint8_t { finished, stopped };

// The line that a finished run ends with.
std::string summary(const Progress& progress, const RunFolder& folder);

class Trainer {
 public:
  // Plans and allocates. It neither writes nor communicates, so it may fail on some ranks alone.
  // `record` is what checkpoints are to say, and holds the progress so far. `folder` is rank 0's.
  Trainer(const TrainSettings& settings, const Dataset& data, Backend& backend, World& world,
          RunRecord record, RunFolder* folder);

  // All ranks call these two together. `config` is the text of config.toml, and `init` may be null.
  void start(const std::string& config, const std::optional<StartingPoint>& point,
             const WeightsFile* init);
  Outcome run();

 private:
  NamedTensors first_weights(const WeightsFile* init) const;
  void announce() const;
  void train_epoch();
  std::int64_t next_save(std::int64_t submitted);
  void evaluate();
  void save(bool last);
  void save_last_and_say(std::FILE* stream, const std::function<std::string()>& message);
  double seconds_to_stop() const;

  const TrainSettings& settings_;
  const Dataset& data_;
  Backend& backend_;
  World& world_;
  Activity& activity_;
  Share share_;
  Course course_;
  Network network_;
  Engine engine_;
  DivergenceGuard guard_;
  StopRequest stop_;
  RunRecord record_;
  Progress& progress_ = record_.progress;
  SaveSchedule saves_;
  Stopwatch since_request_poll_;
  double step_seconds_ = 0;
  double val_loss_ = 0;

  // Rank 0's alone.
  RunFolder* folder_;
  std::optional<Console> console_;
  std::optional<Saver> saver_;
};

}  // namespace convoy
