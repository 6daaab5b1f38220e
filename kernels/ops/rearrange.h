// The operations that move values to other channels, or to other pixels.
#pragma once

#include "kernels/ops/pool.h"

namespace convoy {

// So many channels of x from `from` on, seen from channel `to` on, and zero elsewhere.
struct Piece {
  Tensor x;
  int from = 0;
  int to = 0;
  int count = 0;
};

// y is the sum of the pieces that are present. That concatenates and splits, and is the gradient of
// both.
struct Splice {
  static constexpr const char* kName = "Splice";
  static constexpr int kMostPieces = 4;
  std::array<Piece, kMostPieces> pieces;
  Tensor y;
  auto operands() {
    auto& [a, b, c, d] = pieces;
    return std::array{reads(a.x), reads(b.x), reads(c.x), reads(d.x), yields(y)};
  }
};

// How a Resample weighs the positions along an axis.
enum class Filter : std::uint8_t {
  average,         // over the window, with its padding as zeros. A window of one pads or crops
  average_inside,  // over the part of the window that is no padding
  adaptive,        // as torch.nn.AdaptiveAvgPool2d, without a window
  blur,            // binomial weights over a map that is mirrored at its edges (Zhang, 2019)
  // The modes of torch.nn.functional.pad, with a window of one.
  reflect,
  replicate,
  circular,
  // Those of interpolate, without a window. The last is with align_corners.
  nearest,
  bilinear,
  bilinear_corners
};

constexpr bool is_average(Filter filter) { return filter < Filter::blur; }

// Each pixel of y is a weighted sum of x's, the weight being the row's times the column's. A window
// may overhang its padding, as in ceil_mode. As a gradient, x is dy and y is dx.
struct Resample {
  static constexpr const char* kName = "Resample";
  Tensor x, y;
  Filter filter = Filter::average;
  Window window;
  bool is_gradient = false;
  auto operands() { return std::array{reads(x), yields(y)}; }
};

// The pixels that a strided window of one takes, less a pivot for each channel.
struct Subsample {
  static constexpr const char* kName = "Subsample";
  Tensor x;
  Vector pivot;
  Tensor y;
  Window window;
  auto operands() { return std::array{reads(x), reads(pivot), yields(y)}; }
};

// Adds dy to those pixels of dx, where dx's mask is set or absent. It touches no others.
struct SubsampleGrad {
  static constexpr const char* kName = "SubsampleGrad";
  Tensor dy;
  Bits mask;
  Tensor dx;
  Window window;
  auto operands() { return std::array{reads(dy), reads(mask), updates(dx)}; }
};

// Space-to-depth: a square of an image's pixels, row by row, as the channels of one.
struct Patches {
  static constexpr int kPixelChannels = 4;  // with zeros for those that the image lacks

  int side = 0;  // even; zero for an image as it is
  int top = 0;   // zeros before the image
  int left = 0;

  constexpr int channels() const { return side * side * kPixelChannels; }
  // Where in the image a patch's channel comes from.
  constexpr int row(int y, int channel) const {
    return y * side + channel / kPixelChannels / side - top;
  }
  constexpr int column(int x, int channel) const {
    return x * side + channel / kPixelChannels % side - left;
  }
};

// A filter as Patches of this side, with zeros beyond its taps. As a gradient, x has the patches.
struct PackFilter {
  static constexpr const char* kName = "PackFilter";
  Tensor x, y;
  int side = 0;
  bool is_gradient = false;
  auto operands() { return std::array{reads(x), yields(y)}; }
};

}  // namespace convoy

namespace convoy::kernels {

// The element of x for one of y, or -1 for a zero.
CONVOY_HOST_DEVICE inline std::int64_t packed_source(const PackFilter& op, int at) {
  constexpr int kEach = Patches::kPixelChannels;
  const Shape& from = op.x.shape;
  const Shape& to = op.y.shape;
  const int c = at % to.c;
  const int x = at / to.c % to.w;
  const int y = at / to.c / to.w % to.h;
  const int k = at / to.c / to.w / to.h;
  if (op.is_gradient) {
    const int pixel = y % op.side * op.side + x % op.side;
    return c < kEach ? from.index(k, y / op.side, x / op.side, pixel * kEach + c) : -1;
  }
  const Patches patches{op.side};
  const int row = patches.row(y, c);
  const int column = patches.column(x, c);
  return row < from.h && column < from.w && c % kEach < from.c
             ? from.index(k, row, column, c % kEach)
             : -1;
}

// One axis of a Resample, from x's positions to y's.
class Taps {
 public:
  CONVOY_HOST_DEVICE Taps(const Resample& op, const Axis& axis, int from, int to)
      : filter_(op.filter),
        axis_(axis),
        is_gradient_(op.is_gradient),
        inputs_(op.is_gradient ? to : from),
        outputs_(op.is_gradient ? from : to) {}

  // No position outside these has a weight.
  CONVOY_HOST_DEVICE Range sources(int at) const {
    if (filter_ == Filter::adaptive) {
      return is_gradient_ ? share_of(at, inputs_, outputs_) : share_of(at, outputs_, inputs_);
    }
    if (filter_ > Filter::blur) {
      return is_gradient_ ? takers_of(at) : Range{blend_at(at).low, blend_at(at).high + 1};
    }
    if (is_gradient_ && at + axis_.before < 0) {
      return {0, 0};  // it is cropped
    }
    const Range range =
        is_gradient_ ? windows_over(at, axis_, outputs_) : positions_under(at, axis_, inputs_);
    const int extent = is_gradient_ ? outputs_ : inputs_;
    const Range wider{range.begin - axis_.size, range.end + axis_.size};
    if (filter_ != Filter::blur || is_centred() || (wider.begin >= 0 && wider.end <= extent)) {
      return range;
    }
    return {wider.begin < 0 ? 0 : wider.begin, wider.end < extent ? wider.end : extent};
  }

  // For one of sources(at).
  CONVOY_HOST_DEVICE float weight(int at, int source) const {
    const int output = is_gradient_ ? source : at;
    if (filter_ == Filter::blur) {
      return blur_weight(output, is_gradient_ ? at : source);
    }
    if (filter_ > Filter::blur) {
      const int input = is_gradient_ ? at : source;
      const auto [low, high, share] = blend_at(output);
      return (input == low ? 1 - share : 0) + (input == high ? share : 0);
    }
    const int start = axis_.start(output);
    const int padded = inputs_ + axis_.after;
    const Range range =
        filter_ == Filter::adaptive ? share_of(output, outputs_, inputs_)
        : filter_ == Filter::average_inside
            ? positions_under(output, axis_, inputs_)
            : Range{start, start + axis_.size < padded ? start + axis_.size : padded};
    return 1 / static_cast<float>(range.end - range.begin);
  }

 private:
  // Two inputs, and the second one's share.
  struct Pair {
    int low;
    int high;
    float share;
  };

  CONVOY_HOST_DEVICE int clamped(int at) const {
    return at < 0 ? 0 : at < inputs_ ? at : inputs_ - 1;
  }
  CONVOY_HOST_DEVICE int mirrored(int at) const {
    return at < 0 ? -at : at < inputs_ ? at : 2 * (inputs_ - 1) - at;
  }

  CONVOY_HOST_DEVICE Pair blend_at(int output) const {
    if (filter_ < Filter::bilinear) {
      const int at = axis_.start(output);
      const int input = filter_ == Filter::reflect     ? mirrored(at)
                        : filter_ == Filter::replicate ? clamped(at)
                        : filter_ == Filter::circular  ? (at + inputs_) % inputs_
                                                       : output * inputs_ / outputs_;
      return {input, input, 0};
    }
    const bool corners = filter_ == Filter::bilinear_corners;
    const int unit = !corners ? 2 * outputs_ : outputs_ > 1 ? outputs_ - 1 : 1;
    const int place = corners ? output * (inputs_ - 1) : (2 * output + 1) * inputs_ - outputs_;
    const int inside = place < 0 ? 0 : place;
    return {inside / unit, clamped(inside / unit + 1),
            static_cast<float>(inside % unit) / static_cast<float>(unit)};
  }

  // At least the outputs whose Pair has this input.
  CONVOY_HOST_DEVICE Range takers_of(int input) const {
    if (filter_ < Filter::nearest) {
      const int margin = axis_.before > axis_.after ? axis_.before : axis_.after;
      const bool is_inner = input > margin && input < inputs_ - 1 - margin;
      return is_inner ? Range{input + axis_.before, input + axis_.before + 1} : Range{0, outputs_};
    }
    const int spare = filter_ == Filter::nearest ? 0 : 2;
    const int end = ceil_div((input + 1 + spare) * outputs_, inputs_);
    return {input < spare ? 0 : (input - spare) * outputs_ / inputs_,
            end < outputs_ ? end : outputs_};
  }

  // The positions of `others` that one of `own` overlaps, when both cover the same length.
  CONVOY_HOST_DEVICE static Range share_of(int at, int own, int others) {
    return {at * others / own, ceil_div((at + 1) * others, own)};
  }

  // The usual blur. What it mirrors at an edge is its other neighbour, which is in the window.
  CONVOY_HOST_DEVICE bool is_centred() const { return axis_.size == 3 && axis_.before == 1; }

  CONVOY_HOST_DEVICE float blur_weight(int output, int input) const {
    if (is_centred()) {
      const int centre = output * axis_.stride;
      return input == centre || centre == 0 || centre == inputs_ - 1 ? 0.5F : 0.25F;
    }
    int binomial = 1;
    int sum = 0;
    for (int tap = 0; tap < axis_.size; ++tap) {
      sum += mirrored(axis_.start(output) + tap) == input ? binomial : 0;
      binomial = binomial * (axis_.size - 1 - tap) / (tap + 1);
    }
    return static_cast<float>(sum) / static_cast<float>(1 << (axis_.size - 1));
  }

  Filter filter_;
  Axis axis_;
  bool is_gradient_;
  int inputs_;  // of the forward pass
  int outputs_;
};

}  // namespace convoy::kernels
