// A graph from its text form, the model file. docs/model-files.md describes the format.
#pragma once

#include <string>

#include "compiler/graph/graph.h"

namespace convoy {

struct Description {
  std::string text;
  std::string name;
  bool is_file = true;   // whether a mistake is given with its line
  double dropout = 0;    // to add before the classifier
  double drop_path = 0;  // to add to the residual blocks, rising from none to this
};

// A mistake is an InputError.
Graph read_description(const Description& description, Shape image, int classes);

// Whether two descriptions differ in no more than comments and layout.
bool same_description(const std::string& a, const std::string& b);

}  // namespace convoy
