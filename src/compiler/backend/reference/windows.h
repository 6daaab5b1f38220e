// Walking a sliding window, for the reference's convolutions and pools.
#pragma once

#include "base/shape.h"

namespace convoy::reference {

// Calls visit(input pixel, tap, output pixel) for every tap that lies inside the input. Pixels are
// given as the index of their first channel; taps count through the window row by row.
template <class Visit>
void for_each_tap(const Shape& input, const Window& window, const Shape& output, Visit visit) {
  const auto& [rows, columns] = window;
  for (int n = 0; n < output.n; ++n) {
    for (int y = 0; y < output.h; ++y) {
      for (int x = 0; x < output.w; ++x) {
        for (int tap = 0; tap < rows.size * columns.size; ++tap) {
          const int in_y = y * rows.stride - rows.before + tap / columns.size * rows.dilation;
          const int in_x =
              x * columns.stride - columns.before + tap % columns.size * columns.dilation;
          if (in_y >= 0 && in_y < input.h && in_x >= 0 && in_x < input.w) {
            visit(input.index(n, in_y, in_x), tap, output.index(n, y, x));
          }
        }
      }
    }
  }
}

}  // namespace convoy::reference
