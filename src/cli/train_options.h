// The options of `train`, and the settings that they come to.
#pragma once

#include "base/safetensors.h"
#include "cli/commands.h"
#include "train/settings.h"

namespace convoy {

inline constexpr int kLargestBatch = 1 << 20;

CommandSpec train_spec();

// Leaves out what the device and the data decide. Records in `options` the defaults that depend on
// others. `earlier` are the settings of the checkpoint that the job starts from, if any.
TrainSettings read_train_settings(Options& options, const Job& job, const Metadata& earlier);

// Either part of `given` may be empty, for the measured one, or one value for all channels.
Normalisation resolve_normalisation(Options& options, const Normalisation& given,
                                    const Normalisation& measured);

}  // namespace convoy
