// The options that say which model trains, and from which weights.
#pragma once

#include "cli/commands.h"
#include "weights/weights_file.h"

namespace convoy {

OptionGroup model_options();

// Reads the file that the option names, on rank 0. All ranks call it together.
WeightsFile load_weights(World& world, const Options& options, const std::string& name);

// Without --model, it is the model that `known` describes, which may be null.
ModelSpec read_model(Options& options, const ModelSpec* known);

// Sets those preprocessing options that the user has not, as the weights were trained.
void inherit_preprocessing(Options& options, const WeightsFile& weights, const Shape& stored,
                           Augmentation augmentation);

}  // namespace convoy
