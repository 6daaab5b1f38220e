// What to say to a user who has given an option that is not there.
#pragma once

#include "run/spec/option.h"

namespace convoy {

// Starts with "; ". Empty if nothing is near. `prefix` stands before an option's key.
std::string suggest_option(OptionGroup& spec, std::string spelling, const char* prefix);

}  // namespace convoy
