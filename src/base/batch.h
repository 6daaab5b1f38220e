// One rank's batch in host memory, as the loader fills it and the engine sends it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/step_data.h"

namespace convoy {

// Where the dataset is on the device, the first three spans are empty.
struct HostBatch {
  std::span<std::uint8_t> images;  // NHWC, as bytes or as floats
  std::span<std::int32_t> labels;
  std::span<Pick> picks;
  Cursor* cursor = nullptr;
  BatchTerms* terms = nullptr;
  std::span<Box> erased;     // by position; empty without random erasing
  std::span<float> targets;  // by position and output; empty for classes
};

// Steps take turns with a ring of batches.
inline int slot_of(std::int64_t step, std::span<const HostBatch> ring) {
  return static_cast<int>(step % std::ssize(ring));
}

// By channel, on the scale where white is 1.
struct Normalisation {
  std::vector<double> mean;
  std::vector<double> std;
};

}  // namespace convoy
