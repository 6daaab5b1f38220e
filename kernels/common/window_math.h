// Index arithmetic along one axis of an augmented or pooled image.
#pragma once

#include "kernels/common/args.h"
#include "kernels/common/host_device.h"

namespace convoy::kernels {

// The stored pixel that shows at (y, x) of an augmented image, or null where it is padding.
CONVOY_HOST_DEVICE inline const std::uint8_t* source_pixel(const AugmentArgs& args,
                                                           const Pick& pick, int y, int x) {
  const Shape& shape = args.shape;
  const int from_y = y + pick.shift_y;
  const int from_x = (pick.flip != 0 ? shape.w - 1 - x : x) + pick.shift_x;
  if (from_y < 0 || from_y >= shape.h || from_x < 0 || from_x >= shape.w) {
    return nullptr;
  }
  return args.images +
         ((std::int64_t{pick.row} * shape.h + from_y) * shape.w + from_x) * args.image_channels;
}

struct Range {
  int begin;
  int end;
};

// The input positions under a window of `size` that starts at `start`, which may be in the padding.
CONVOY_HOST_DEVICE inline Range positions_under(int start, int size, int extent) {
  return {start < 0 ? 0 : start, start + size < extent ? start + size : extent};
}

// The output positions whose window covers input position `at`.
CONVOY_HOST_DEVICE inline Range windows_over(int at, int size, const Window& window, int extent) {
  const int padded = at + window.pad;
  const int end = padded / window.stride + 1;
  return {padded < size ? 0 : (padded - size) / window.stride + 1, end < extent ? end : extent};
}

}  // namespace convoy::kernels
