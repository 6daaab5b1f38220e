// Training without a dataset, for benchmarks and checks.
#pragma once

#include "compiler/runtime/engine.h"

namespace convoy {

// Starts the engine on the seed's initial weights, and fills all of its slots.
void start_synthetic(Engine& engine, const Graph& network, std::uint64_t seed);

// Random pixels and labels: the same for the same seed.
void fill_at_random(const HostBatch& batch, int classes, std::uint64_t seed);

}  // namespace convoy
