// The launchers that Convoy knows, and which of them started this process.
#pragma once

#include "run/launch/launcher_variables.h"

namespace convoy {

// For --launcher.
std::vector<std::string> launcher_names();

// Takes everything from one launcher: that of this `name`, or if it is empty the innermost. Throws
// an InputError rather than leave a process alone that shows signs of a larger job.
Identity identify(const Evidence& evidence, const std::string& name = "");

}  // namespace convoy
