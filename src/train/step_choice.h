// The step that suits a run's settings, its data and its back end.
#pragma once

#include "data/dataset.h"
#include "runtime/backend.h"
#include "train/settings.h"

namespace convoy {

// The dataset is resident if the back end likes that, it needs no framing, and there is room.
StepConfig step_for(const TrainSettings& settings, const Dataset& data, const Network& network,
                    Backend& backend);

}  // namespace convoy
