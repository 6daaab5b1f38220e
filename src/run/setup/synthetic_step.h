// A step without a dataset, for `plan` and `bench`.
#pragma once

#include "base/world.h"
#include "compiler/bench/step_benchmark.h"
#include "compiler/plan/state_layout.h"
#include "run/spec/diagnostic_specs.h"

namespace convoy {

Graph synthetic_network(const SyntheticOptions& options);

// SGD with momentum, on equal shares. Leaves out what the device decides.
StepConfig synthetic_config(const SyntheticOptions& options, int ranks);

// With the fastest engines, as a long run would have. All ranks call it together.
std::unique_ptr<StepBenchmark> make_benchmark(World& world, Backend& backend, const Graph& network,
                                              const StepConfig& config);

}  // namespace convoy
