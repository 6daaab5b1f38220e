// Scores a run's weights on its validation split, and on some of its training samples.
#pragma once

#include "data/shards/dataset.h"
#include "run/metrics/scorer.h"
#include "run/report/records.h"
#include "run/train/evaluation.h"
#include "run/train/train_config.h"

namespace convoy {

// All ranks call its functions together.
class Validation {
 public:
  Validation(Engine& engine, const Graph& network, const Dataset& data, const TrainConfig& config,
             int workers, World& world);

  // Returns false if any rank gave up.
  bool run(std::int64_t step, std::int64_t epoch, const std::function<bool()>& gives_up);
  // For a fold. Rank 0 writes, and `guard` is that of write_file().
  void write_predictions(const Path& path, const std::function<void()>& guard) const;

  EvalRecord record;
  Diagnosis diagnosis;  // rank 0's alone has names and pictures

 private:
  std::optional<Assessment> score(const Split& split, const Sampler& sampler, std::int64_t samples,
                                  const std::function<bool()>& gives_up);

  Engine& engine_;
  const Dataset& data_;
  const TrainConfig& config_;
  int workers_;
  World& world_;
  Ensemble ensemble_;
  PredictionTable table_;
  Spill rows_;  // of the table: this rank's of each batch
};

}  // namespace convoy
