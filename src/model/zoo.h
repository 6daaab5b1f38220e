// The built-in models.
#pragma once

#include <string>
#include <vector>

#include "model/network.h"

namespace convoy {

std::vector<std::string> model_names();

Network build_model(const std::string& name, Shape image, int classes);

}  // namespace convoy
