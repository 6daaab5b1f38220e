// Scores a run's weights on its validation split.
#pragma once

#include <optional>

#include "data/shards/dataset.h"
#include "run/report/records.h"
#include "run/train/evaluation.h"
#include "run/train/train_config.h"

namespace convoy {

struct Validation {
  EvalRecord record;
  Diagnosis diagnosis;  // rank 0's alone
};

// All ranks call it together. Nothing if any rank gave up.
std::optional<Validation> validate(Engine& engine, const Graph& network, const Dataset& data,
                                   const TrainConfig& config, int workers, World& world,
                                   std::int64_t step, std::int64_t epoch,
                                   const std::function<bool()>& gives_up);

}  // namespace convoy
