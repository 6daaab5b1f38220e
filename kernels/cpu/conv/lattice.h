// Which pixels a pass writes, and which it reads for each of them.
//
// A strided convolution's data gradient falls apart into phases. The pixels of one phase lie a
// stride apart and have the same taps, so each phase is a convolution of dy with a part of the
// filter.
#pragma once

#include <numeric>

#include "kernels/cpu/conv/convolution.h"

namespace convoy::kernels::conv {

struct Progression {
  int first;
  int step;

  int operator[](int i) const { return first + i * step; }
};

// One axis of a lattice. Its sources ascend with the taps.
struct Steps {
  int count;
  Progression targets;
  Progression sources;  // of the first tap
  int taps;
  int tap_reach;        // from one tap's source to the next one's
  Progression weights;  // the taps' places in the filter

  static Steps forward(const Axis& axis, int outputs) {
    return {outputs, {0, 1}, {-axis.before, axis.stride}, axis.size, axis.dilation, {0, 1}};
  }

  static Steps backward(const Axis& axis, int inputs, int phase) {
    const int common = std::gcd(axis.stride, axis.dilation);
    const int period = axis.stride / common;
    const auto shift = [&](int tap) { return phase + axis.before - tap * axis.dilation; };
    int last = axis.size - 1;
    while (last >= 0 && shift(last) % axis.stride != 0) {
      --last;
    }
    return {ceil_div(inputs - phase, axis.stride),
            {phase, axis.stride},
            {shift(last) / axis.stride, 1},
            last < 0 ? 0 : last / period + 1,
            axis.dilation / common,
            {last, -period}};
  }

  int source(int i, int tap) const { return sources[i] + tap * tap_reach; }
  // Whether it reads each position once, in order.
  bool is_plain(int extent) const {
    return taps == 1 && count == extent && sources.first == 0 && sources.step == 1;
  }
};

// A weight gradient has the lattice of the forward pass.
struct Lattice {
  Tensor source, target;
  Steps down, across;

  static int phases(const Problem& p) {
    return p.pass == ConvPass::dgrad ? p.window.rows.stride * p.window.columns.stride : 1;
  }

  static Lattice of(const Problem& p, int phase = 0) {
    const auto& [rows, columns] = p.window;
    if (p.pass != ConvPass::dgrad) {
      return {p.x, p.y, Steps::forward(rows, p.y.shape.h), Steps::forward(columns, p.y.shape.w)};
    }
    return {p.y, p.x, Steps::backward(rows, p.x.shape.h, phase / columns.stride),
            Steps::backward(columns, p.x.shape.w, phase % columns.stride)};
  }

  std::int64_t rows() const { return std::int64_t{target.shape.n} * down.count * across.count; }
  int taps() const { return down.taps * across.taps; }
  // Whether the source, as it lies, is the matrix that a direct convolution multiplies.
  bool is_plain() const {
    return down.is_plain(source.shape.h) && across.is_plain(source.shape.w) &&
           source.shape.c % kChannelGroup == 0;
  }
};

// Walks over a lattice's pixels.
struct Walker {
  Walker(const Lattice& lattice, std::int64_t row)
      : height(lattice.down.count),
        width(lattice.across.count),
        x(static_cast<int>(row % width)),
        y(static_cast<int>(row / width % height)),
        n(static_cast<int>(row / width / height)) {}

  void next() {
    if (++x == width) {
      x = 0;
      y = y + 1 == height ? 0 : y + 1;
      n += y == 0 ? 1 : 0;
    }
  }

  int height, width;
  int x, y, n;
};

}  // namespace convoy::kernels::conv
