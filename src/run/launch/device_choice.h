// Which device this rank computes on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/environment.h"
#include "compiler/runtime/gpu_survey.h"

namespace convoy {

struct GpuChoice {
  int index = 0;
  int among = 0;  // how many of those that CUDA sees are the job's
};

// This rank's GPU, or nothing if it should use the CPU. That is never a silent
// fall-back: a GPU that was `required`, that the job holds, or that is there but unusable, is an
// error.
std::optional<GpuChoice> choose_gpu(const GpuSurvey& survey, bool required, int local_rank,
                                    const Environment& environment);

}  // namespace convoy
