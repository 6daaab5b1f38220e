// Walking a sliding window, for the reference's convolutions and pools.
#pragma once

#include "base/shape.h"

namespace convoy::reference {

// Calls visit(input pixel, tap, output pixel) for every tap that lies inside the input. Pixels are
// given as the index of their first channel; taps count through the window row by row.
template <class Visit>
void for_each_tap(const Shape& input, const Window& window, const Shape& output, Visit visit) {
  for (int n = 0; n < output.n; ++n) {
    for (int y = 0; y < output.h; ++y) {
      for (int x = 0; x < output.w; ++x) {
        for (int tap = 0; tap < window.height * window.width; ++tap) {
          const int in_y = y * window.stride - window.pad + tap / window.width;
          const int in_x = x * window.stride - window.pad + tap % window.width;
          if (in_y >= 0 && in_y < input.h && in_x >= 0 && in_x < input.w) {
            visit(input.index(n, in_y, in_x), tap, output.index(n, y, x));
          }
        }
      }
    }
  }
}

}  // namespace convoy::reference
