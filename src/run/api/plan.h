// What a step would do and need, worked out without a device.
#pragma once

#include "run/spec/diagnostic_specs.h"

namespace convoy {

struct PlanResult {
  std::string program;  // a table of its operations, with their totals
  std::size_t state_bytes = 0;
  std::int64_t parameters = 0;
  std::vector<std::size_t> bucket_bytes;
};

PlanResult plan(const PlanSpec& spec);

}  // namespace convoy
