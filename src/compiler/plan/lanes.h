// Puts the all-reduces on their own lane.
#pragma once

#include "compiler/plan/program.h"

namespace convoy {

// Each all-reduce starts after the work before it, and is awaited by the first instruction that
// touches its values.
void assign_lanes(Program& program);

}  // namespace convoy
