// Tensor shapes and sliding windows. Every tensor is dense NHWC; a filter is KRSC.
#pragma once

#include <cstddef>
#include <cstdint>

namespace convoy {

// Channel counts are padded to a multiple of this: 16 bytes of 16-bit values, and one mask byte.
inline constexpr int kChannelGroup = 8;
// Tensors start on a multiple of this many bytes.
inline constexpr std::size_t kAlignment = 256;

template <class T>
constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

struct Shape {
  int n = 1;
  int h = 1;
  int w = 1;
  int c = 1;

  constexpr std::int64_t rows() const { return std::int64_t{n} * h * w; }
  constexpr std::int64_t elements() const { return rows() * c; }
  // Where an element lies in the dense layout.
  constexpr std::int64_t index(int image, int y, int x, int channel = 0) const {
    return ((std::int64_t{image} * h + y) * w + x) * c + channel;
  }
  bool operator==(const Shape&) const = default;
};

// How a window moves along the rows, or along the columns.
struct Axis {
  int size = 1;
  int stride = 1;
  int before = 0;  // padding
  int after = 0;
  int dilation = 1;

  // From its first tap to its last.
  constexpr int reach() const { return (size - 1) * dilation + 1; }
  // Where the window of an output position begins; negative in the padding.
  constexpr int start(int position) const { return position * stride - before; }
  constexpr int positions(int extent) const {
    const int room = extent + before + after - reach();
    return room < 0 ? 0 : room / stride + 1;
  }
  bool operator==(const Axis&) const = default;
};

struct Window {
  Axis rows;
  Axis columns;

  static constexpr Window of(int height, int width, int stride = 1, int pad = 0) {
    return {{height, stride, pad, pad}, {width, stride, pad, pad}};
  }
  constexpr int taps() const { return rows.size * columns.size; }
  // The map that results from sliding over `input`; empty if the window does not fit.
  constexpr Shape slide(const Shape& input, int channels) const {
    return {input.n, rows.positions(input.h), columns.positions(input.w), channels};
  }
  bool operator==(const Window&) const = default;
};

enum class ConvPass : std::uint8_t { forward, dgrad, wgrad };

}  // namespace convoy
