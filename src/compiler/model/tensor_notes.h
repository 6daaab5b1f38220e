// A model file's [tensors]: what they are called in the state dict, and which do not train.
#pragma once

#include "compiler/graph/entry.h"
#include "compiler/graph/parameter.h"

namespace convoy {

// `source` is as for an Entry.
TensorNotes read_tensor_notes(const Entry& top, const std::string& source);

}  // namespace convoy
