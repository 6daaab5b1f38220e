// The step that suits a run's settings, its data and its back end.
#pragma once

#include "compiler/runtime/step_plan.h"
#include "data/shards/dataset.h"
#include "run/train/train_config.h"
#include "run/weights/model_card.h"

namespace convoy {

Graph network_for(const TrainConfig& config, const Dataset& data);
// What its weights say of it.
ModelCard card_for(const TrainConfig& config, const Dataset& data);

// Throws unless the model takes every size that the run shows it.
void require_every_size(const TrainConfig& config, const Dataset& data);

// `step` is the run's, completed for this rank and its device.
// The dataset is resident if the back end likes that, it needs no transform, and there is room.
StepPlan step_for(const TrainConfig& config, StepConfig step, const Dataset& data,
                  Backend& backend);

}  // namespace convoy
