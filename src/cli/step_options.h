// The options that trade a step's memory, time and communication, for `train`, `plan` and `bench`.
#pragma once

#include "cli/options.h"
#include "plan/state_layout.h"

namespace convoy {

OptionGroup step_options();

// The config must have its batch and ranks.
void read_step_options(const Options& options, StepConfig& config);

}  // namespace convoy
