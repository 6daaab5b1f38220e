// evaluation.json: what a run's last evaluation got right and wrong.
#pragma once

#include <optional>

#include "base/file.h"
#include "run/report/records.h"

namespace convoy {

// `guard` is that of write_file().
void write_diagnosis(const Path& run, Diagnosis diagnosis, const std::function<void()>& guard);

// Its PNGs stay in base64. Nothing if there is none, or it cannot be read.
std::optional<Diagnosis> read_diagnosis(const Path& run);

}  // namespace convoy
