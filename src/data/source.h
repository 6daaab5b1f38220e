// A dataset as an importer hands it to `pack`.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/shape.h"

namespace convoy {

// Fills its argument with the next whole images.
using PixelReader = std::function<void(std::span<std::uint8_t>)>;

struct SourceSplit {
  std::string name;  // train, val or test
  std::vector<std::int32_t> labels;
  std::function<PixelReader()> open_pixels;  // starts again from the first image
};

struct Source {
  Shape image;
  std::vector<std::string> classes;
  std::vector<SourceSplit> splits;  // train comes first
};

}  // namespace convoy
