// A placed program as text.
#pragma once

#include <string>

#include "compiler/plan/program.h"

namespace convoy {

// A line for each instruction, with what it writes and costs, and then the totals.
std::string print_program(const Program& program);

}  // namespace convoy
