// The recipes that come with the program, which --config takes by name.
#pragma once

#include <string>

#include "base/file.h"

namespace convoy {

// The file that --config means: one of that path, or else the recipe of that name.
Path find_config(const std::string& given);

}  // namespace convoy
