// Sampling and augmentation draws, the same on the loader's threads and on a device.
#pragma once

#include "base/step_data.h"
#include "kernels/common/random.h"

namespace convoy::kernels {

inline constexpr std::int64_t kNoSample = -1;
// Leaves room for more augmentations without changing the draws of these.
inline constexpr int kDrawsPerSample = 64;

// kNoSample past the end of the split.
CONVOY_HOST_DEVICE inline std::int64_t sample_at(const Cursor& cursor, int position) {
  const std::int64_t place =
      cursor.wraps != 0 ? (cursor.place + position) % cursor.samples : cursor.place + position;
  if (place >= cursor.samples) {
    return kNoSample;
  }
  const Random random(cursor.seed, Purpose::shuffle, cursor.epoch);
  return cursor.shuffle != 0 ? static_cast<std::int64_t>(random.permute(place, cursor.samples))
                             : place;
}

// How `sample`, which is stored in `row`, is shown in the cursor's epoch.
CONVOY_HOST_DEVICE inline Pick pick_for(const Cursor& cursor, std::int64_t sample, int row) {
  if (sample == kNoSample) {
    return {row};
  }
  const Random random(cursor.seed, Purpose::augment, cursor.epoch);
  const std::uint64_t first = sample * kDrawsPerSample;
  const auto draw =
      static_cast<std::int64_t>(random.bits(first + (cursor.shifts != 0 ? 2 : 0)) >> 41);
  const int flip = draw >= kAlways - cursor.flips ? 1 : 0;
  if (cursor.shifts == 0) {
    return {row, 0, 0, flip};
  }
  return {row, random.below(first, 2 * kCropPadding + 1) - kCropPadding,
          random.below(first + 1, 2 * kCropPadding + 1) - kCropPadding, flip};
}

}  // namespace convoy::kernels
