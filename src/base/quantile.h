// Medians and other quantiles.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace convoy {

// The value below which that fraction of `values` lies. There must be some.
inline double quantile(std::vector<double> values, double fraction) {
  const double place = fraction * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(place);
  std::ranges::nth_element(values, below);
  const double above =
      below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
  return std::lerp(*below, above, place - std::floor(place));
}

inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

}  // namespace convoy
