// Splice and Resample, and their cases. A Resample is a matrix for each axis.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/backend/reference/reference_ops.h"

namespace convoy::reference {
namespace {

// The weights of the inputs for one output.
Values weights_for(Filter filter, const Axis& axis, int output, int inputs, int outputs) {
  Values weights(inputs);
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

}  // namespace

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
  add_resamplings(cases, "uneven padding", Filter::average, {{1, 1, 0, 3}, {1, 1, 2, 1}}, map(21),
                  {3, 8, 10, 21});
  add_resamplings(cases, "an overhanging average", Filter::average, Window::of(3, 3, 2, 1),
                  {2, 8, 6, 21}, {2, 5, 4, 21});
  add_resamplings(cases, "an average inside", Filter::average_inside, Window::of(3, 3, 2, 1),
                  {2, 8, 6, 530}, {2, 5, 4, 530});
  add_resamplings(cases, "adaptive", Filter::adaptive, {}, {3, 2, 11, 21}, {3, 7, 4, 21});
  for (const int size : {2, 3, 4, 5}) {
    const Window window = Window::of(size, size, 2, size / 2);
    const Shape from{2, 3, 28, 13};
    add_resamplings(cases, fmt::format("a blur of {}", size), Filter::blur, window, from,
                    window.slide(from, from.c));
  }
}

}  // namespace convoy::reference
