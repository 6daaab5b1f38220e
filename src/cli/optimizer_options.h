// The options that decide how gradients become updates, and at what rate.
#pragma once

#include "cli/options.h"
#include "train/settings.h"

namespace convoy {

OptionGroup optimizer_options();
OptionGroup schedule_options();

// The settings must have their batch. Records in `options` the defaults that depend on others.
void read_optimization(Options& options, TrainSettings& settings);

}  // namespace convoy
