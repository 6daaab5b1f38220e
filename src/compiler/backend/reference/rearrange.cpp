// Splice and Resample, and their cases. A Resample is a matrix for each axis.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/backend/reference/reference_ops.h"
#include "compiler/backend/reference/windows.h"

namespace convoy::reference {
namespace {

// Where an output of a padding or a resizing lies among the inputs.
double position_of(Filter filter, const Axis& axis, int output, int inputs, int outputs) {
  const int at = output - axis.before;
  switch (filter) {
    case Filter::reflect:
      return inputs - 1 - std::abs(inputs - 1 - std::abs(at));
    case Filter::circular:
      return at < 0 ? at + inputs : at % inputs;
    case Filter::nearest:
      return std::floor(static_cast<double>(output * inputs) / outputs);
    case Filter::bilinear:
      return (output + 0.5) * inputs / outputs - 0.5;
    case Filter::bilinear_corners:
      return static_cast<double>(output * (inputs - 1)) / std::max(outputs - 1, 1);
    default:
      return at;
  }
}

// The weights of the inputs for one output.
Values weights_for(Filter filter, const Axis& axis, int output, int inputs, int outputs) {
  Values weights(inputs);
  if (filter > Filter::blur) {
    const double at =
        std::clamp(position_of(filter, axis, output, inputs, outputs), 0.0, inputs - 1.0);
    for (int input = 0; input < inputs; ++input) {
      weights[input] = std::max(1 - std::abs(at - input), 0.0);
    }
    return weights;
  }
  int first = output * axis.stride - axis.before;
  int end = std::min(first + axis.size, inputs + axis.after);
  if (filter == Filter::blur) {
    Values taps = {1};
    while (std::ssize(taps) < axis.size) {  // convolves with (1/2, 1/2)
      taps.push_back(0);
      for (std::size_t i = taps.size(); i-- > 0;) {
        taps[i] = (taps[i] + (i > 0 ? taps[i - 1] : 0)) / 2;
      }
    }
    for (int tap = 0; tap < axis.size; ++tap) {
      weights[inputs - 1 - std::abs(inputs - 1 - std::abs(first + tap))] += taps[tap];
    }
    return weights;
  }
  if (filter == Filter::adaptive) {
    first = static_cast<int>(std::floor(static_cast<double>(output * inputs) / outputs));
    end = static_cast<int>(std::ceil(static_cast<double>((output + 1) * inputs) / outputs));
  } else if (filter == Filter::average_inside) {
    first = std::max(first, 0);
    end = std::min(end, inputs);
  }
  for (int at = std::max(first, 0); at < std::min(end, inputs); ++at) {
    weights[at] = 1.0 / (end - first);
  }
  return weights;
}

void add_resamplings(Cases& cases, const std::string& name, Filter filter, Window window,
                     Shape from, Shape to) {
  cases.push_back({name, [=](CaseBuilder& b) {
                     return Resample{b.map(from), b.map_result(to), filter, window};
                   }});
  cases.push_back({name + ", backward", [=](CaseBuilder& b) {
                     return Resample{b.map(to), b.map_result(from), filter, window, true};
                   }});
}

// Calls visit(index in the map, index in its patches).
template <class Visit>
void for_each_in_patches(const Shape& map, const Patches& patches, const Shape& packed,
                         Visit visit) {
  const Window window{{patches.side, patches.side, patches.top},
                      {patches.side, patches.side, patches.left}};
  for_each_tap(map, window, packed, [&](std::int64_t pixel, int tap, std::int64_t patch) {
    for (int c = 0; c < std::min(map.c, Patches::kPixelChannels); ++c) {
      visit(pixel + c, patch + (tap * Patches::kPixelChannels + c));
    }
  });
}

void add_subsamplings(Cases& cases, Shape large, Window window) {
  const Shape small = window.slide(large, large.c);
  const std::string name = describe_map(large);
  cases.push_back({name, [=](CaseBuilder& b) {
                     return Subsample{b.activation(large), b.vector(large.c), b.result(small),
                                      window};
                   }});
  for (const bool masks : {false, true}) {
    cases.push_back({masks ? name + ", masked" : name, [=](CaseBuilder& b) {
                       return SubsampleGrad{b.activation(small),
                                            masks ? b.random_mask(large) : Tensor{},
                                            b.activation(large), window};
                     }});
  }
}

void add_packed_filters(Cases& cases, Shape filter, int side) {
  const Shape packed{filter.n, ceil_div(filter.h, side), ceil_div(filter.w, side),
                     Patches{side}.channels()};
  const std::string name = describe_map(filter);
  cases.push_back({name, [=](CaseBuilder& b) {
                     return PackFilter{b.activation(filter), b.result(packed), side};
                   }});
  cases.push_back({name + ", as a gradient", [=](CaseBuilder& b) {
                     return PackFilter{b.activation(packed), b.result(filter), side, true};
                   }});
}

}  // namespace

Values as_patches(const Values& x, const Shape& from, const Patches& patches, const Shape& to) {
  Values y(to.elements());
  for_each_in_patches(from, patches, to, [&](auto pixel, auto patch) { y[patch] = x[pixel]; });
  return y;
}

void run(const PackFilter& op, const Memory& memory) {
  const Values x = memory.read(op.x);
  if (!op.is_gradient) {
    memory.write(op.y, as_patches(x, op.x.shape, {op.side}, op.y.shape));
    return;
  }
  Values y(op.y.elements());
  for_each_in_patches(op.y.shape, {op.side}, op.x.shape,
                      [&](auto pixel, auto patch) { y[pixel] = x[patch]; });
  memory.write(op.y, y);
}

void run(const Subsample& op, const Memory& memory) {
  const Values x = memory.read(op.x);
  const Values pivot = memory.read(op.pivot);
  Values y(op.y.elements());
  for_each_tap(op.x.shape, op.window, op.y.shape, [&](auto in, int /*tap*/, auto out) {
    for (int c = 0; c < op.y.shape.c; ++c) {
      y[out + c] = x[in + c] - pivot[c];
    }
  });
  memory.write(op.y, y);
}

void run(const SubsampleGrad& op, const Memory& memory) {
  const Values dy = memory.read(op.dy);
  Values terms(op.dx.elements());
  for_each_tap(op.dx.shape, op.window, op.dy.shape, [&](auto in, int /*tap*/, auto out) {
    std::copy_n(&dy[out], op.dy.shape.c, &terms[in]);
  });
  Values dx = memory.read(op.dx);
  std::ranges::transform(dx, masked(terms, op.mask, memory), dx.begin(), std::plus());
  memory.write(op.dx, dx);
}

void run(const Splice& op, const Memory& memory) {
  Values y(op.y.elements());
  for (const Piece& piece : op.pieces) {
    const Values x = memory.read(piece.x);
    for (std::int64_t row = 0; row < op.y.shape.rows(); ++row) {
      for (int c = 0; c < piece.count; ++c) {
        y[row * op.y.shape.c + piece.to + c] += x[row * piece.x.shape.c + piece.from + c];
      }
    }
  }
  memory.write(op.y, y);
}

void run(const Resample& op, const Memory& memory) {
  const Shape& input = (op.is_gradient ? op.y : op.x).shape;
  const Shape& output = (op.is_gradient ? op.x : op.y).shape;
  const Values x = memory.read(op.x);
  Values y(op.y.elements());
  for (int out = 0; out < output.h * output.w; ++out) {
    const Values down = weights_for(op.filter, op.window.rows, out / output.w, input.h, output.h);
    const Values across =
        weights_for(op.filter, op.window.columns, out % output.w, input.w, output.w);
    for (int in = 0; in < input.h * input.w; ++in) {
      const double weight = down[in / input.w] * across[in % input.w];
      for (int i = 0; weight != 0 && i < input.n * input.c; ++i) {
        const std::int64_t from = input.index(i / input.c, 0, in, i % input.c);
        const std::int64_t to = output.index(i / input.c, 0, out, i % input.c);
        y[op.is_gradient ? from : to] += weight * x[op.is_gradient ? to : from];
      }
    }
  }
  memory.write(op.y, y);
}

void add_rearranging_cases(Cases& cases) {
  const auto map = [](int channels) { return Shape{3, 5, 7, channels}; };
  cases.push_back({"four pieces out of step", [=](CaseBuilder& b) {
                     return Splice{
                         {Piece{b.map(map(21)), 0, 0, 21}, Piece{b.map(map(3)), 0, 21, 3},
                          Piece{b.map(map(17)), 0, 24, 17}, Piece{b.map(map(500)), 0, 41, 500}},
                         b.map_result(map(541))};
                   }});
  cases.push_back({"a part, added to another tensor", [=](CaseBuilder& b) {
                     return Splice{
                         {Piece{b.map(map(43)), 13, 5, 19}, Piece{b.map(map(30)), 0, 0, 32}},
                         b.map_result(map(30))};
                   }});
  cases.push_back({"into more padding", [=](CaseBuilder& b) {
                     return Splice{{Piece{b.map(map(30)), 0, 0, 30}}, b.map_result(map(80))};
                   }});
  add_subsamplings(cases, {3, 7, 6, 24}, Window::of(1, 1, 2));
  add_subsamplings(cases, {2, 5, 9, 264}, {{1, 1}, {1, 3}});
  add_packed_filters(cases, {24, 7, 7, 8}, 2);
  add_packed_filters(cases, {8, 4, 5, 3}, 4);
  add_resamplings(cases, "uneven padding", Filter::average, {{1, 1, 0, 3}, {1, 1, 2, 1}}, map(21),
                  {3, 8, 10, 21});
  add_resamplings(cases, "an overhanging average", Filter::average, Window::of(3, 3, 2, 1),
                  {2, 8, 6, 21}, {2, 5, 4, 21});
  add_resamplings(cases, "an average inside", Filter::average_inside, Window::of(3, 3, 2, 1),
                  {2, 8, 6, 530}, {2, 5, 4, 530});
  add_resamplings(cases, "adaptive", Filter::adaptive, {}, {3, 2, 11, 21}, {3, 7, 4, 21});
  add_resamplings(cases, "a strided crop", Filter::average, {{1, 2, -1, 0}, {1, 3, -2, -1}},
                  {2, 8, 9, 21}, {2, 4, 2, 21});
  for (const auto& [name, filter] : {std::pair{"reflected", Filter::reflect},
                                     {"replicated", Filter::replicate},
                                     {"circular", Filter::circular}}) {
    add_resamplings(cases, name, filter, {{1, 1, 2, 1}, {1, 1, 0, 3}}, {2, 3, 12, 21},
                    {2, 6, 15, 21});
  }
  for (const auto& [name, filter] : {std::pair{"nearest", Filter::nearest},
                                     {"bilinear", Filter::bilinear},
                                     {"bilinear with corners", Filter::bilinear_corners}}) {
    add_resamplings(cases, name, filter, {}, {2, 7, 19, 13}, {2, 24, 6, 13});
  }
  for (const int size : {2, 3, 4, 5}) {
    const Window window = Window::of(size, size, 2, size / 2);
    const Shape from{2, 3, 28, 13};
    add_resamplings(cases, fmt::format("a blur of {}", size), Filter::blur, window, from,
                    window.slide(from, from.c));
  }
}

}  // namespace convoy::reference
