// The lines with which a job starts and a run ends.
#pragma once

#include "compiler/runtime/engine.h"
#include "data/shards/dataset.h"
#include "run/train/run_folder.h"
#include "run/train/run_length.h"

namespace convoy {

// The model, the data and the ranks.
void announce(const Graph& network, const Dataset& data, const Engine& engine,
              const std::string& device, Logger& logger);
void announce(const SizeSchedule& sizes, Logger& logger);
// What was dropped has had its warning.
void announce(const FastPaths& paths, Logger& logger);
// For a new run whose precision was left to us.
void suggest_precision(const Traits& traits, Logger& logger);

// For a run that has met no goal.
void explain_end(const Progress& progress, const RunLength& length, const Metric& best_by,
                 const Spending& spent, Logger& logger);
// The line that a finished run ends with.
std::string summary(const Progress& progress, const Path& run);

}  // namespace convoy
