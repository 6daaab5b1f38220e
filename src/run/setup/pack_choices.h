// Turns the readings of an unclear source into commands, and tries them before it offers them.
#pragma once

#include "run/spec/data_specs.h"

namespace convoy {

// The end of the message: a line for each. A source whose refusal took many `seconds` is not read
// again.
std::string commands_for(const Ambiguity& ambiguity, const PackSpec& spec, double seconds,
                         const std::function<void()>& tick);

// Likewise the Python lines that pack the source.
std::string python_for(const ForeignSource& source, const PackSpec& spec);

}  // namespace convoy
