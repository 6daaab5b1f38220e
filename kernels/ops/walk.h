// How the map and reduce drivers go over an operation's tensors.
//
// The operands that an operation reads are broadcast against each other, and given to one function
// of floats, in the order of operands():
//   float map(...)         is the element of the one tensor that it writes; or
//   Terms<K> terms(...)    are summed down to the shape of the K tensors that it writes. Then
//     int span             if it has one, is how many adjacent channels share each sum, and
//     finish(sum, count)   if it has one, turns a sum into what is written.
// Tensors may have any floating type. Padding channels enter no sum, and are written as zeros.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "kernels/ops/all.h"

namespace convoy::kernels {

inline constexpr int kWalkAxes = 3;  // samples, rows and columns

struct Place {
  int at[kWalkAxes];
};

// An operand as the drivers see it.
struct Strided {
  void* data;  // null if it is absent
  DType type;
  bool spreads;  // whether its first channel stands for all
  int channels;
  int width;  // with the padding
  float fallback;
  std::int64_t strides[kWalkAxes];  // zero where it is broadcast, or summed over

  constexpr std::int64_t offset(const Place& place) const {
    return place.at[0] * strides[0] + place.at[1] * strides[1] + place.at[2] * strides[2];
  }
};

// A row is a pixel. Rows are counted so that those which share a sum are adjacent: a segment.
struct Walk {
  static constexpr int kMostInputs = 7;
  static constexpr int kMostOutputs = 2;

  int extents[kWalkAxes] = {1, 1, 1};
  int channels = 1;
  int width = 1;
  int span = 1;
  int terms = 0;  // none for a map
  int rows = 1;
  int segment_rows = 1;
  Strided inputs[kMostInputs] = {};
  Strided outputs[kMostOutputs] = {};

  constexpr Place place(int row) const {
    const int line = row / extents[2];
    return {{line / extents[1], line % extents[1], row % extents[2]}};
  }
  constexpr int segments() const { return rows / segment_rows; }
  constexpr int spans() const { return channels / span; }
  // Whether each sum is over one pixel's channels, as a layer norm's.
  constexpr bool sums_rows() const { return segment_rows == 1 && outputs[0].spreads; }
  constexpr float count() const {
    return static_cast<float>(segment_rows) * static_cast<float>(span);
  }
};

template <class Arithmetic>
concept Maps = requires { &Arithmetic::map; };
template <class Arithmetic>
concept Sums = requires { &Arithmetic::terms; };

template <class Result, class... Inputs>
auto signature_of(Result (*)(Inputs...)) -> std::pair<Result, std::index_sequence_for<Inputs...>>;
template <class Result, class Owner, class... Inputs>
auto signature_of(Result (Owner::*)(Inputs...) const)
    -> std::pair<Result, std::index_sequence_for<Inputs...>>;

// What a driver needs to know of an arithmetic, whether it maps or sums.
template <class Arithmetic>
struct Form {
  using Inputs = decltype(signature_of(&Arithmetic::map))::second_type;
  static constexpr int kOutputs = 1;

  CONVOY_ELEMENTWISE static Terms<1> at(const Arithmetic& own, auto... inputs) {
    return {own.map(inputs...)};
  }
};

template <Sums Arithmetic>
struct Form<Arithmetic> {
  using Signature = decltype(signature_of(&Arithmetic::terms));
  using Inputs = Signature::second_type;
  static constexpr int kOutputs = std::tuple_size_v<typename Signature::first_type>;

  CONVOY_ELEMENTWISE static Terms<kOutputs> at(const Arithmetic& own, auto... inputs) {
    return own.terms(inputs...);
  }
  CONVOY_ELEMENTWISE static float result(const Arithmetic& own, float sum,
                                         [[maybe_unused]] float count) {
    if constexpr (requires { &Arithmetic::finish; }) {
      return own.finish(sum, count);
    } else {
      return sum;
    }
  }
};

namespace detail {

inline Strided strided(const Operand& operand) {
  const Tensor& tensor = *operand.tensor;
  const Shape& shape = tensor.shape;
  return {tensor.data,
          tensor.type,
          tensor.channels() == 1,
          tensor.channels(),
          shape.c,
          operand.fallback,
          {shape.n > 1 ? shape.index(1, 0, 0) : 0, shape.h > 1 ? shape.index(0, 1, 0) : 0,
           shape.w > 1 ? shape.index(0, 0, 1) : 0}};
}

// Puts the axes that are summed over last, and joins neighbours that all operands cross in one
// stride, so that lines are long.
inline void arrange_axes(Walk& walk) {
  const auto for_each_operand = [&](auto visit) {
    std::ranges::for_each(walk.inputs, visit);
    std::ranges::for_each(walk.outputs, visit);
  };
  const auto swap_with_next = [&](int axis) {
    std::swap(walk.extents[axis], walk.extents[axis + 1]);
    for_each_operand([&](Strided& own) { std::swap(own.strides[axis], own.strides[axis + 1]); });
  };
  const auto rank = [&](int axis) {
    return walk.extents[axis] == 1 ? 0 : walk.outputs[0].strides[axis] != 0 ? 1 : 2;
  };
  for (const int axis : {0, 1, 0, 1, 0, 1}) {
    if (rank(axis) > rank(axis + 1)) {
      swap_with_next(axis);
    }
    bool joins = true;
    for_each_operand([&](const Strided& own) {
      joins = joins && own.strides[axis] == own.strides[axis + 1] * walk.extents[axis + 1];
    });
    if (joins) {
      walk.extents[axis + 1] *= std::exchange(walk.extents[axis], 1);
    }
  }
}

inline Walk walk_over(std::span<const Operand> operands, int span) {
  Walk walk;
  Strided* input = walk.inputs;
  Strided* output = walk.outputs;
  for (const Operand& operand : operands) {
    *(operand.access == Access::read ? input++ : output++) = strided(operand);
    const Shape& shape = operand.tensor->shape;
    walk.extents[0] = std::max(walk.extents[0], shape.n);
    walk.extents[1] = std::max(walk.extents[1], shape.h);
    walk.extents[2] = std::max(walk.extents[2], shape.w);
    walk.channels = std::max(walk.channels, operand.tensor->channels());
  }
  walk.width = round_up(walk.channels, kChannelGroup);
  walk.span = walk.outputs[0].spreads ? walk.channels : span;
  arrange_axes(walk);
  for (int axis = 0; axis < kWalkAxes; ++axis) {
    walk.rows *= walk.extents[axis];
    walk.segment_rows *= walk.outputs[0].strides[axis] == 0 ? walk.extents[axis] : 1;
  }
  return walk;
}

}  // namespace detail

inline Walk walk_of(DrivenOp op) {
  const auto walk_kind = []<class Kind>(Kind& kind) {
    const auto operands = kind.operands();
    int span = 1;
    if constexpr (requires { kind.span; }) {
      span = kind.span;
    }
    Walk walk = detail::walk_over(operands, span);
    if constexpr (Sums<Kind>) {
      walk.terms = Form<Kind>::kOutputs;
    }
    return walk;
  };
  return std::visit(walk_kind, op);
}

}  // namespace convoy::kernels
