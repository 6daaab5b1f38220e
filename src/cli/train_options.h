// The options of `train`, and the settings that they come to.
#pragma once

#include "base/safetensors.h"
#include "cli/commands.h"
#include "data/dataset.h"
#include "train/settings.h"

namespace convoy {

inline constexpr int kLargestBatch = 1 << 20;

CommandSpec train_spec();

// Leaves out the model, and what the device and the data decide. Records in `options` the defaults
// that depend on others. `earlier` are the settings of the checkpoint that the job starts from, if
// any.
TrainSettings read_train_settings(Options& options, const Job& job, const Metadata& earlier);

// Fills in the framings, the normalisation and the class weights.
void resolve_with_data(Options& options, const Dataset& data, TrainSettings& settings);

}  // namespace convoy
