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

struct Window {
  int height = 1;
  int width = 1;
  int stride = 1;
  int pad = 0;

  // The map that results from sliding over `input`; empty if the window does not fit.
  constexpr Shape slide(const Shape& input, int channels) const {
    return {input.n, positions(input.h, height), positions(input.w, width), channels};
  }

 private:
  constexpr int positions(int extent, int size) const {
    const int room = extent + 2 * pad - size;
    return room < 0 ? 0 : room / stride + 1;
  }
};

enum class ConvPass : std::uint8_t { forward, dgrad, wgrad };

}  // namespace convoy
