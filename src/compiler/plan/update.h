// Lowers the optimizer's step.
#pragma once

#include "compiler/plan/program.h"
#include "compiler/plan/state_layout.h"

namespace convoy {

// The verdict, clipping, the update itself, the running statistics and the moving averages.
void lower_update(const StepConfig& config, const StateLayout& state, Program& program);

}  // namespace convoy
