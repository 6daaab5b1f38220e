// The programs of a run, assembled from the lowered passes.
#pragma once

#include "compiler/plan/program.h"
#include "compiler/plan/state_layout.h"

namespace convoy {

// A tensor for Augment to write, in the form in which a rewritten graph takes these images.
std::pair<Tensor, Patches> input_for(const Graph& graph, Shape images, const StepConfig& config,
                                     Program& program);

// The network as it is, and then at each of the config's other images.
std::vector<Graph> at_each_size(const Graph& network, const StepConfig& config);

// One whole step: augmentation, forward, loss, backward, all-reduce and update.
Program training_program(const Graph& network, const StepConfig& config, const StateLayout& state);

// Forward with the running statistics, into the state's outputs.
Program evaluation_program(const Graph& network, const StepConfig& config,
                           const StateLayout& state);

// Brings the 16-bit filters up to date after weights are loaded. Empty where there are none.
Program refresh_program(const StateLayout& state);

}  // namespace convoy
