// Padding, cropping and interpolating a map.
#include "compiler/nodes/kinds.h"
#include "compiler/nodes/sliding.h"
#include "compiler/plan/lowering.h"

namespace convoy {
namespace {

constexpr int kLargestResizedSide = 16384;

struct MovingNode : Operator {
  Filter filter = Filter::average;
  Window window;
  std::string mode;

  Nature nature() const final {
    return {.by_channel = true,
            .row_stride = window.rows.stride,
            .column_stride = window.columns.stride};
  }

  void forward(Lowering& step) const final {
    step.add(Resample{step.input(), step.make_output(), filter, window});
  }

  void backward(Lowering& step, const Tensor& dy) const final {
    const Tensor dx = step.activation(step.input_shape());
    step.add(Resample{dy, dx, filter, window, true});
    step.give(0, dx);
  }
};

struct PadNode final : MovingNode {
  toml::table describe() const override {
    toml::table keys = Sliding{window}.describe("pad");
    keys.insert("mode", mode);
    return keys;
  }

  // A mirror image leaves out the edge, and neither it nor a circle goes round twice.
  Shape infer(Shapes inputs) const override {
    const auto fits = [&](const Axis& axis, int extent) {
      const int widest = std::max(axis.before, axis.after);
      return filter == Filter::reflect ? widest < extent
                                       : filter != Filter::circular || widest <= extent;
    };
    const Shape& map = inputs[0];
    return window.slide(map, fits(window.rows, map.h) && fits(window.columns, map.w) ? map.c : 0);
  }
};

struct ResizeNode final : MovingNode {
  std::array<int, 2> sides{};
  bool multiplies = false;  // whether those are factors

  toml::table describe() const override {
    return toml::table{{"type", "resize"},
                       {multiplies ? "factor" : "size", toml::array{sides[0], sides[1]}},
                       {"mode", mode},
                       {"align_corners", filter == Filter::bilinear_corners}};
  }

  Shape infer(Shapes inputs) const override {
    const Shape& map = inputs[0];
    const std::int64_t height = std::int64_t{sides[0]} * (multiplies ? map.h : 1);
    const std::int64_t width = std::int64_t{sides[1]} * (multiplies ? map.w : 1);
    if (std::max<std::int64_t>({height, width, map.h, map.w}) > kLargestResizedSide) {
      throw InputError("this resizes {} to {}x{}, and the limit is {} a side", describe_map(map),
                       height, width, kLargestResizedSide);
    }
    return {1, static_cast<int>(height), static_cast<int>(width), map.c};
  }
};

}  // namespace

void read_pad(Draft& draft) {
  const Entry& entry = draft.entry;
  const std::vector<std::string> modes = {"zeros", "reflect", "replicate", "circular"};
  const std::size_t mode = entry.choice("mode", modes);
  entry.allow(mode == 0 ? std::vector<std::string>{"padding", "mode", "stride"}
                        : std::vector<std::string>{"padding", "mode"});
  PadNode node;
  node.mode = modes[mode];
  node.filter =
      std::array{Filter::average, Filter::reflect, Filter::replicate, Filter::circular}.at(mode);
  const auto [down, across] = read_pair(entry, "stride", kLargestWindow, {1, 1});
  node.window = {{1, down}, {1, across}};
  read_sides(entry, mode == 0 ? -kLargestResizedSide : 0, node.window);
  draft.add(node);
}

void read_resize(Draft& draft) {
  const Entry& entry = draft.entry;
  ResizeNode node;
  const bool is_nearest = entry.choice("mode", {"nearest", "bilinear"}) == 0;
  node.multiplies = !entry.has("size");
  const char* key = node.multiplies ? "factor" : "size";
  entry.allow(is_nearest ? std::vector<std::string>{key, "mode"}
                         : std::vector<std::string>{key, "mode", "align_corners"});
  node.mode = is_nearest ? "nearest" : "bilinear";
  node.filter = is_nearest                           ? Filter::nearest
                : entry.flag("align_corners", false) ? Filter::bilinear_corners
                                                     : Filter::bilinear;
  node.sides = read_pair(entry, key, kLargestResizedSide, {2, 2});
  draft.add(node);
}

}  // namespace convoy
