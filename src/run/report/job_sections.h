// The report's sections on how a run was carried out.
#pragma once

#include "run/report/history.h"

namespace convoy {

// Time by rank, fast paths, settings and jobs.
std::string job_sections(const History& run);

}  // namespace convoy
