// Keeps a run's report up to date.
#pragma once

#include "run/train/run_folder.h"

namespace convoy {

// Whether a job has ended since it was written.
bool page_is_stale(const RunFolder& folder);
// A failure is a warning, since the run is whole without it.
void write_page(RunFolder& folder, Logger& logger);

}  // namespace convoy
