// Which of a model's outputs stands for each class of a dataset. Every command decides it here.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/safetensors.h"
#include "compiler/graph/graph.h"

namespace convoy {

enum class ClassMatching : std::uint8_t { name, position, number };

// The output for each of the `data`'s classes, or nothing if names cannot settle it. `model` is
// empty for weights that record no classes: their outputs are called 0, 1 and so on. Throws an
// InputError if a matching by position or number, which the user has asked for, is impossible.
std::vector<std::int32_t> match_classes(const std::vector<std::string>& data,
                                        const std::vector<std::string>& model, int outputs,
                                        ClassMatching how);

// Puts the classifier's rows, in weights or in optimizer state, into the data's order. False, and
// nothing changes, unless `outputs` has each row once and the network's rows can be moved.
bool reorder_classifier(const Graph& network, const std::vector<std::int32_t>& outputs,
                        NamedTensors& tensors);

// Throws if `names`, which are to name a model's outputs, put one of its `own` elsewhere.
void require_same_order(const std::vector<std::string>& names, const std::vector<std::string>& own,
                        const std::string& file);

}  // namespace convoy
