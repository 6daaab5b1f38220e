// Several runs as tables of text.
#pragma once

#include "run/report/history.h"
#include "run/report/html.h"

namespace convoy {

// The folders' own names, or their paths where those would repeat.
std::vector<std::string> names_of(const std::vector<History>& runs);

// But for those that only say where a run lies, or follow from its data or its machine.
std::vector<std::string> telling_settings(const std::vector<History>& runs);
// "lr=0.01, seed=2".
std::string describe_settings(const History& run, std::span<const std::string> keys);

// A row a run, for programs: its state, its best and last score, the settings in which the runs
// differ, and all scores of its best weights.
html::Rows summarise(const std::vector<History>& runs);
// The same for people.
html::Rows tabulate_runs(const std::vector<History>& runs);

// All runs that have made steps, or those whose model also ran on another number of ranks.
enum class ScalingRows : std::uint8_t { all, comparable };

// Each run's speed for a rank, beside that of the run of its model with the fewest ranks. Empty if
// no run has a row.
html::Rows tabulate_scaling(const std::vector<History>& runs, ScalingRows which);

std::string as_csv(const html::Rows& rows);

}  // namespace convoy
