// The window of a convolution or a pool as a model file gives it, before the map is known.
#pragma once

#include "compiler/graph/entry.h"
#include "compiler/graph/operator.h"

namespace convoy {

inline constexpr int kLargestWindow = 63;

struct Sliding {
  Window window;
  bool whole = false;  // it covers whatever map it is given
  bool same = false;   // padded as TensorFlow pads, for a map of the input's size over the stride
  bool ceil = false;   // the last window may overhang, as in PyTorch's ceil_mode
  bool all_rows = false;  // like `whole`, for one axis
  bool all_columns = false;

  static Sliding read_for_conv(const Entry& entry);
  static Sliding read_for_pool(const Entry& entry);

  Window fitted(const Shape& map) const;
  Shape output(const Shape& map, int channels) const;
  toml::table describe(const char* type) const;
  // With the window's strides.
  Nature strided(Nature nature) const;
};

// Replaces the padding that the window has, if the entry gives numbers for it.
void read_sides(const Entry& entry, int lowest, Window& window);

// A key that has one number for both axes, or one for each.
std::array<int, 2> read_pair(const Entry& entry, const std::string& key, int highest,
                             std::array<int, 2> fallback);

}  // namespace convoy
