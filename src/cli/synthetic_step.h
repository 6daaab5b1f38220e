// The options that describe a step without a dataset, for `plan` and `bench step`.
#pragma once

#include "cli/options.h"
#include "plan/state_layout.h"

namespace convoy {

OptionGroup synthetic_step_options();

Network read_synthetic_network(const Options& options);

// SGD with momentum, on equal shares. Leaves out what the device decides.
StepConfig read_synthetic_config(const Options& options, int ranks);

}  // namespace convoy
