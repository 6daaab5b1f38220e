// The options that say how samples are shown to the network.
#pragma once

#include "cli/options.h"
#include "data/framing.h"

namespace convoy {

OptionGroup augmentation_options();
OptionGroup preprocessing_options();

// Without the seed and the order.
Sampling read_augmentation(const Options& options);
Sizing read_sizing(const Options& options);
Normalisation read_normalisation(const Options& options);  // as far as it is given

// --mean and --std, or else `usual`, for each of the channels. Records the result in `options`.
Normalisation resolve_normalisation(Options& options, const Normalisation& usual, int channels);

}  // namespace convoy
