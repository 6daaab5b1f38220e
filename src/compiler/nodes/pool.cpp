// Max, average and blur pooling.
#include "compiler/nodes/pool.h"

#include <algorithm>

#include "compiler/nodes/affine.h"
#include "compiler/nodes/kinds.h"

namespace convoy {
namespace {

constexpr int kLargestPooledSide = 1024;

// A winner is one byte, so a larger window is taken along the columns and then along the rows.
// That finds the same first maximum.
std::vector<Sliding> stages_of(const Sliding& sliding, const Shape& map) {
  const Window window = sliding.fitted(map);
  if (window.taps() <= kNoWinner) {
    return {{.window = window, .ceil = sliding.ceil}};
  }
  std::vector<Sliding> stages;
  for (const auto along : {&Window::columns, &Window::rows}) {
    Axis axis = window.*along;
    for (; axis.size > kNoWinner;
         axis.size = ceil_div<int>(axis.size, kNoWinner)) {  // the whole map
      stages.emplace_back(Sliding{.ceil = true}).window.*along = {kNoWinner, kNoWinner};
    }
    stages.emplace_back(Sliding{.ceil = sliding.ceil}).window.*along = axis;
  }
  return stages;
}

// Only the winners have a gradient, so the norm's sums need only the pooled maps. The gradient of
// the norm's output is then never stored.
void unpool_through_norm(Lowering& step, const Tensor& dy, const Window& window) {
  const Value& own = step.value();
  const std::vector<Tensor>& saved = step.saved();
  NormGrads norms{gradient_through(step, own)};
  NormGrad& norm = norms.front();
  BnGradReduce reduce{dy, saved[3], norms};
  reduce.norms.front().x = saved[2];
  step.add(own.owner, reduce);
  sum_over_ranks(step, own.owner, norms);
  step.add(own.owner, MaxPoolGrad{dy, saved[1], norm.dx, window, norm,
                                  step.pass().normalised_count(norm.x.shape)});
  step.give(0, norm.dx);
}

// The pools that are linear.
struct ResampleNode final : Operator {
  Sliding sliding;
  Filter filter = Filter::average;
  std::array<int, 2> sides{};  // of an adaptive pool's output
  bool at_least = false;       // whether it leaves longer sides as they are

  Nature nature() const override {
    const bool to_one = filter == Filter::adaptive && !at_least && sides == std::array{1, 1};
    return sliding.strided(
        {.by_channel = true, .averages = true, .squeezes = sliding.whole || to_one});
  }

  toml::table describe() const override {
    if (filter == Filter::adaptive) {
      return toml::table{{"type", "adaptive_avgpool"},
                         {"output", toml::array{sides[0], sides[1]}},
                         {"at_least", at_least}};
    }
    toml::table keys = sliding.describe(filter == Filter::blur ? "blurpool" : "avgpool");
    keys.insert("count_padding", filter == Filter::average);
    return keys;
  }

  Shape infer(Shapes inputs) const override {
    const Shape& map = inputs[0];
    if (filter == Filter::adaptive) {
      return {1, std::max(sides[0], at_least ? map.h : 0), std::max(sides[1], at_least ? map.w : 0),
              map.c};
    }
    const bool can_mirror = sliding.window.rows.before < std::min(map.h, map.w);
    return sliding.output(map, filter != Filter::blur || can_mirror ? map.c : 0);
  }

  void forward(Lowering& step) const override {
    // A few threads would each sum a whole large map, where the reduce driver shares it out.
    constexpr int kManyTaps = 64;
    const Tensor& x = step.input();
    const Window window = sliding.fitted(x.shape);
    if (changes_nothing(step)) {
      step.output().affine.x = x;
    } else if (sliding.whole && window.taps() > kManyTaps) {
      step.add("avgpool", Mean{x, step.make_output()});
    } else if (is_plain_average(step)) {
      step.add("avgpool", AvgPool{x, step.make_output(), window});
    } else {
      step.add(Resample{x, step.make_output(), filter, window});
    }
  }

  void backward(Lowering& step, const Tensor& dy) const override {
    if (changes_nothing(step)) {
      step.give(0, dy);
      return;
    }
    const Tensor dx = step.like(step.input());
    const Window window = sliding.fitted(dx.shape);
    if (is_plain_average(step)) {
      step.add("avgpool", AvgPoolGrad{dy, dx, window});
    } else {
      step.add(Resample{dy, dx, filter, window, true});
    }
    step.give(0, dx);
  }

 private:
  bool changes_nothing(const Lowering& step) const {
    return filter == Filter::adaptive && step.input_shape() == step.node().shape;
  }

  // Whether every window divides by its full size.
  bool is_plain_average(const Lowering& step) const {
    const Shape& map = step.input_shape();
    const Window window = sliding.fitted(map);
    const auto is_padded = [](const Axis& axis) { return axis.before + axis.after > 0; };
    const bool pads = is_padded(window.rows) || is_padded(window.columns);
    return (filter == Filter::average || (filter == Filter::average_inside && !pads)) &&
           window.slide(map, map.c) == step.node().shape;
  }
};

}  // namespace

void MaxPoolNode::forward(Lowering& step) const {
  Affine input = step.value().affine;
  Shape map = step.input_shape();
  const std::vector<Sliding> stages = stages_of(sliding, map);
  for (const Sliding& stage : stages) {
    map = stage.output(map, map.c);
    const Tensor y = step.activation(map);
    const Tensor winners =
        step.differentiates() ? step.pass().program.add_tensor(DType::u8, y.shape) : Tensor{};
    MaxPool op{input, relu && step.saved().empty(), stage.window, y, winners};
    step.saved().insert(step.saved().end(), {input.x, winners});
    if (step.value().mean && stages.size() == 1) {
      op.picked = step.saved().emplace_back(step.like(y));
      op.mask = step.saved().emplace_back(step.mask_for(y));
    }
    step.add(op);
    input = {y};
  }
  step.output().affine = input;
}

void MaxPoolNode::backward(Lowering& step, const Tensor& dy) const {
  const std::vector<Sliding> stages = stages_of(sliding, step.input_shape());
  if (step.value().mean && stages.size() == 1) {
    unpool_through_norm(step, dy, stages.front().window);
    return;
  }
  Tensor gradient = dy;
  for (std::size_t i = stages.size(); i-- > 0;) {
    const Tensor pooled = std::exchange(gradient, step.like(step.saved()[2 * i]));
    step.add(MaxPoolGrad{pooled, step.saved()[2 * i + 1], gradient, stages[i].window});
  }
  give_through_coefficients(step, gradient, {}, {step.value()});
}

void read_max_pool(Draft& draft) {
  draft.entry.allow({"size", "stride", "padding", "ceil", "global"});
  MaxPoolNode node;
  node.sliding = Sliding::read_for_pool(draft.entry);
  draft.add(node);
}

void read_average_pool(Draft& draft) {
  const Entry& entry = draft.entry;
  entry.allow(
      {"size", "stride", "padding", "ceil", "count_padding", "global", "output", "at_least"});
  ResampleNode node;
  node.at_least = entry.has("at_least");
  if (const char* key = node.at_least ? "at_least" : "output"; entry.has(key)) {
    entry.allow({key});
    node.filter = Filter::adaptive;
    node.sides = read_pair(entry, key, kLargestPooledSide, {});
  } else {
    node.filter = entry.flag("count_padding", true) ? Filter::average : Filter::average_inside;
    node.sliding = Sliding::read_for_pool(entry);
  }
  draft.add(node);
}

void read_blur_pool(Draft& draft) {
  draft.entry.allow({"size", "stride"});
  const int size = draft.entry.integer("size", 2, 9, 3);
  const int stride = draft.entry.integer("stride", 1, size, 2);
  ResampleNode node;
  node.filter = Filter::blur;
  node.sliding.window = Window::of(size, size, stride, (stride + size - 2) / 2);
  draft.add(node);
}

}  // namespace convoy
