// Which built-in model some tensors are for, and why they are not for another.
#pragma once

#include "compiler/graph/parameters.h"

namespace convoy {

struct Recognition {
  std::string model;   // the nearest; empty if none is near
  std::string reason;  // why it is not that one either; empty if it is
};

// Tensors may have prefixes, and any classifier or none. `likely` wins among equals.
Recognition recognise(const NamedTensors& tensors, const std::string& likely);

// What shows that the tensors are another architecture's, or nothing. They may lack a part of the
// model, and have another stem or classifier.
std::string sign_against(const std::string& model, const NamedTensors& tensors);

// Whether two built-in models differ in the shape of their first filter, and in no other tensor.
bool differ_in_stem_alone(const std::string& one, const std::string& other);

}  // namespace convoy
