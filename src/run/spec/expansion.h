// The ~ and $NAME in paths that no shell has seen.
#pragma once

#include "base/environment.h"
#include "run/spec/option.h"

namespace convoy {

// A leading ~ is the home folder. In a config file or a variable, $NAME and ${NAME} are variables.
// A path that exists as it is written stays so.
std::string expand_path(const Setting& setting, const Environment& environment);

}  // namespace convoy
