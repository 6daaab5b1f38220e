// Several runs as tables of text.
#pragma once

#include "report/html.h"

namespace convoy {

// The folders' own names, or their paths where those would repeat.
std::vector<std::string> names_of(const std::vector<History>& runs);

// A row a run: its state, its best and last accuracy, and the settings in which the runs differ.
html::Rows summarise(const std::vector<History>& runs);

// Each run's speed for a rank, beside that of the run of its model with the fewest ranks. Empty if
// no model ran on different numbers of them.
html::Rows tabulate_scaling(const std::vector<History>& runs);

// A cell that a spreadsheet would take for a formula gets an apostrophe in front.
std::string as_csv(const html::Rows& rows);

}  // namespace convoy
