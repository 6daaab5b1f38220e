// What pixel values mean, and how they pass from one type and scale to another.
#pragma once

#include <algorithm>
#include <limits>
#include <string>

#include "data/image/image.h"

namespace convoy {

struct ValueRange {
  double black = 0;
  double white = 255;
  bool clips = false;  // whether what lies beyond counts as black or white, and NaN as black

  double span() const { return white - black; }
  // Whether it can be meant for images of 8 bits, and would change them.
  bool rescales_bytes() const {
    return std::min(black, white) >= 0 && std::max(black, white) <= 255 && span() != 255;
  }
  bool operator==(const ValueRange&) const = default;
};

// All of an integer type, or 0 to 1.
ValueRange natural_range(DType type);

// As NumPy calls it.
const char* pixel_type_name(DType type);
// Throws Damage.
DType pixel_type_called(const std::string& name);

// Writes the pixels without gaps, so that they are as bright in the range `wanted` as they were in
// `range`. Between equal ranges that do not clip, no value changes.
void convert_pixels(const ImageView& from, const ValueRange& range, DType type,
                    const ValueRange& wanted, std::uint8_t* to);
Image converted(const ImageView& from, const ValueRange& range, DType type,
                const ValueRange& wanted = {});

struct ValueSurvey {
  ValueSurvey() = default;
  // The values' relative `precision` is no better than their type's.
  ValueSurvey(const ImageView& image, const ValueRange& range, double precision = 0);
  void add(const ValueSurvey& other);

  // Of the values that are finite.
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();
  bool finite = true;      // and none is a mark for no data, such as -3.4e38
  bool whole = true;       // all are whole numbers
  bool eight_bits = true;  // all are among 256 even steps over the range
};

// Whether 16-bit values reach so high that their type's range can be theirs. Those of a camera
// with 10 to 14 bits do not.
inline bool fills_sixteen_bits(double most) { return most >= 1 << 14; }

}  // namespace convoy
