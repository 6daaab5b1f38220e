// The built-in models, and building any model that a user names.
#pragma once

#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace convoy {

// All that decides a network, apart from the data.
struct ModelSpec {
  std::string name;                 // of a built-in model, or the path of a TOML file
  std::string description;          // that file's text
  double dropout = 0;               // before the classifier
  double drop_path = 0;             // in the residual blocks
  std::vector<std::string> frozen;  // stages, for Graph::freeze_through

  // Reads the file, if the name is one's.
  static ModelSpec named(const std::string& name);
};

bool is_model_file(const std::string& name);
std::vector<std::string> model_names();
// A built-in model as a model file.
std::string model_text(const std::string& name);

Graph build_model(const std::string& name, Shape image, int classes);
Graph build_network(const ModelSpec& spec, Shape image, int classes);

}  // namespace convoy
