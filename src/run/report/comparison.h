// Several runs as tables of text.
#pragma once

#include "run/report/html.h"

namespace convoy {

// The folders' own names, or their paths where those would repeat.
std::vector<std::string> names_of(const std::vector<History>& runs);

// A row a run: its state, its best and last accuracy, and the settings in which the runs differ.
html::Rows summarise(const std::vector<History>& runs);

// All runs that have made steps, or those whose model also ran on another number of ranks.
enum class ScalingRows : std::uint8_t { all, comparable };

// Each run's speed for a rank, beside that of the run of its model with the fewest ranks. Empty if
// no run has a row.
html::Rows tabulate_scaling(const std::vector<History>& runs, ScalingRows which);

// A cell that a spreadsheet would take for a formula gets an apostrophe in front.
std::string as_csv(const html::Rows& rows);

}  // namespace convoy
