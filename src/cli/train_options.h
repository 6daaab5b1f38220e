// The options of `train`, and the settings that they come to.
#pragma once

#include "cli/options.h"
#include "comm/world.h"
#include "train/settings.h"

namespace convoy {

inline constexpr int kLargestBatch = 1 << 20;

CommandSpec train_spec();

// Leaves out what the device decides. Records in `options` the defaults that depend on others.
TrainSettings read_train_settings(Options& options, const World& world);

}  // namespace convoy
