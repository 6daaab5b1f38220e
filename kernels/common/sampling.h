// Sampling and augmentation draws, the same on the loader's threads and on a device.
#pragma once

#include "kernels/common/args.h"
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
  if (cursor.crop_flip == 0 || sample == kNoSample) {
    return {row};
  }
  const Random random(cursor.seed, Purpose::augment, cursor.epoch);
  const std::uint64_t first = sample * kDrawsPerSample;
  return {row, random.below(first, 2 * kCropPadding + 1) - kCropPadding,
          random.below(first + 1, 2 * kCropPadding + 1) - kCropPadding, random.below(first + 2, 2)};
}

// One position of the Sample operation.
CONVOY_HOST_DEVICE inline void sample_position(const SampleArgs& args, int position) {
  const Cursor cursor = *args.cursor;
  const std::int64_t sample = sample_at(cursor, position);
  const auto row = static_cast<int>(sample == kNoSample ? 0 : cursor.first_row + sample);
  args.picks[position] = pick_for(cursor, sample, row);
  args.labels[position] = sample == kNoSample ? kNoLabel : args.all_labels[row];
}

// One byte of the DrawMask operation.
CONVOY_HOST_DEVICE inline void draw_mask_byte(const DrawMaskArgs& args, std::int64_t at) {
  const Cursor& cursor = *args.cursor;
  const Random random(cursor.seed, Purpose::dropout,
                      static_cast<std::uint64_t>(cursor.epoch) << 16 | args.layer);
  const std::uint64_t byte = (cursor.place + args.first_position) * args.sample_bytes + at;
  unsigned bits = 0;
  for (int i = 0; i < 8; ++i) {
    bits |= ((random.bits(2 * byte + i / 4) >> 16 * (i % 4) & 0xffff) >= args.threshold ? 1U : 0U)
            << i;
  }
  args.mask[at] = static_cast<std::uint8_t>(bits);
}

}  // namespace convoy::kernels
