// What a run's evaluations got right and wrong: evaluation.json for the last, and evaluations/ for
// the best.
//
// The files of the best are named by their step, since a killed job may have found a better one
// than its last checkpoint knows of.
#pragma once

#include <optional>

#include "base/file.h"
#include "run/report/records.h"

namespace convoy {

inline constexpr const char* kDiagnosisFile = "evaluation.json";

inline constexpr const char* kEvaluationsFolder = "evaluations";

// A fold's predictions at that step.
Path predictions_file(const Path& run, std::int64_t step);

// `guard` is that of write_file().
void write_diagnosis(const Path& run, Diagnosis diagnosis, bool is_best,
                     const std::function<void()>& guard);

// That of the best step, or else the last. Its PNGs stay in base64. Nothing if there is none, or it
// cannot be read.
std::optional<Diagnosis> read_diagnosis(const Path& run, std::int64_t best_step);

// Removes those from before the step.
void prune_evaluations(const Path& run, std::int64_t best_step);

}  // namespace convoy
