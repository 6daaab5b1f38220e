// Finds the model, the preprocessing and the classes of weights that do not state them as Convoy's
// own do, or that are given to another model than they state.
#pragma once

#include "compiler/graph/parameters.h"
#include "run/weights/weights_file.h"

namespace convoy {

// For the `chosen` model, or for the one that the tensors show if that has no name.
WeightsFile read_foreign(const WeightsSource& source, WeightsContents contents,
                         const ModelSpec& chosen);

// Throws an InputError if the file's tensors are another architecture's than the built-in model's.
void require_tensors_of(const std::string& model, const WeightsFile& file);

// The rows of the classifier's weight, or 0 if there is none.
int count_outputs(const std::vector<Parameter>& parameters, const NamedTensors& tensors);

}  // namespace convoy
