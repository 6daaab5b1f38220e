// Fitting a step to a back end and its memory, before anything is allocated or timed.
#pragma once

#include "compiler/plan/state_layout.h"
#include "compiler/runtime/backend.h"

namespace convoy {

// The config with what the back end decides of a step filled in.
StepConfig adapted(StepConfig config, const Traits& traits);

// No less than an Engine would allocate on the device. `config` must be adapted.
std::size_t bytes_needed(Backend& backend, const Graph& network, const StepConfig& config);

// Throws if the batch cannot fit, naming the largest that would.
void require_fit(Backend& backend, const Graph& network, const StepConfig& config);

}  // namespace convoy
