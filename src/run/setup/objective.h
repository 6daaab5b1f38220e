// The settings that follow the data's task: the loss, its weights, the sampling and the choice of
// the best weights.
#pragma once

#include "run/setup/resolve.h"

namespace convoy {

// Throws an InputError for one that the task has no use for.
void resolve_objective(TrainSpec& spec, const Dataset& data, const RunStart& start,
                       TrainConfig& config);

}  // namespace convoy
