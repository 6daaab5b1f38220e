// From a dataset to shards, and back to image files.
#pragma once

#include "run/setup/packing.h"
#include "run/spec/data_specs.h"

namespace convoy {

PackResult pack(const PackSpec& spec, Logger& logger = silent_logger());

// Returns how many images it wrote.
std::int64_t unpack(const UnpackSpec& spec, Logger& logger = silent_logger());

}  // namespace convoy
