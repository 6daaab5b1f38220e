// The signs that a source's labels are not what was meant.
#pragma once

#include "data/pack/labels.h"

namespace convoy {

// What is wrong, if there are nearly as many as samples.
std::string find_many_classes(std::span<const Label> labels);

// Throws an Ambiguity if classes or tags are probably wrong in a way that has not been accepted.
void judge_labels(std::span<const Label> labels, const Source& source, const PackOptions& options);

}  // namespace convoy
