// Starting a network from weights that were trained for something else.
#pragma once

#include "run/weights/class_match.h"
#include "run/weights/weights_file.h"

namespace convoy {

// Replaces those of `weights` that the file has, and returns lines that say what it left. `classes`
// are the data's. Throws if the file is plainly another model's.
std::vector<std::string> adopt_weights(const WeightsFile& file, const Graph& network,
                                       const DatasetHeader& data, ClassMatching matching,
                                       NamedTensors& weights);

}  // namespace convoy
