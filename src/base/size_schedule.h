// The size of the training images at each step of a run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/shape.h"

namespace convoy {

struct ImageSize {
  int height = 0;
  int width = 0;

  static ImageSize of(const Shape& image) { return {image.h, image.w}; }
  int shorter() const { return std::min(height, width); }
  double pixels() const { return 1.0 * height * width; }
  bool operator==(const ImageSize&) const = default;
};

// Steps count from 0 here.
struct SizeSchedule {
  struct Stage {
    std::int64_t step = 0;  // its first
    ImageSize size;
  };
  std::vector<Stage> stages;  // in order, from step 0 on; none if the size never changes

  // Zero if there are no stages.
  ImageSize at(std::int64_t step) const;
  // The first step after this one that starts a stage, or `end` if that comes sooner.
  std::int64_t next_change(std::int64_t step, std::int64_t end) const;
  // The steps from `first` to `end`, as so many steps of `size`. A step is taken to cost in
  // proportion to its pixels.
  double steps_like(ImageSize size, std::int64_t first, std::int64_t end) const;
};

}  // namespace convoy
