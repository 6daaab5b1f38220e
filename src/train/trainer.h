// The training loop.
#pragma once

#include <optional>

#include "comm/world.h"
#include "data/dataset.h"
#include "report/console.h"
#include "runtime/engine.h"
#include "train/divergence.h"
#include "train/run_folder.h"
#include "train/settings.h"

namespace convoy {

class Trainer {
 public:
  // Checks the settings against the data, plans and allocates. It neither writes nor communicates,
  // so it may fail on some ranks alone.
  Trainer(const TrainSettings& settings, const Dataset& data, Backend& backend, World& world);

  const Normalisation& normalisation() const { return normalisation_; }

  // Trains to the end. `config` is the text of config.toml.
  void run(const std::string& config);

 private:
  void start(const std::string& config);
  void announce() const;
  void train_epoch(std::int64_t epoch);
  EvalRecord evaluate(const Split& split, std::int64_t epoch);
  void record(const EvalRecord& result);
  void finish(const std::optional<EvalRecord>& result);

  const TrainSettings& settings_;
  const Dataset& data_;
  Backend& backend_;
  World& world_;
  Share share_;
  std::int64_t steps_per_epoch_;
  RunLength length_;
  std::int64_t horizon_;  // steps that the schedule spans
  Normalisation normalisation_;
  Network network_;
  Engine engine_;
  DivergenceGuard guard_;

  std::int64_t steps_done_ = 0;
  double best_top1_ = -1;
  // Rank 0's alone.
  std::optional<RunFolder> folder_;
  std::optional<Console> console_;
};

}  // namespace convoy
