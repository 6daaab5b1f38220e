// The mean, the sum and the maximum over some of a sample's axes, which then have a size of 1.
#include <algorithm>

#include "base/text.h"
#include "compiler/nodes/kinds.h"
#include "compiler/nodes/pool.h"
#include "compiler/nodes/rearrange.h"

namespace convoy {
namespace {

struct Axes {
  bool channels = false;
  bool rows = false;
  bool columns = false;
};

struct SumNode final : Operator {
  Axes over;
  bool averages = false;

  Nature nature() const override { return {}; }
  toml::table describe() const override {
    return toml::table{{"type", averages ? "mean" : "sum"},
                       {"over", toml::array{over.channels, over.rows, over.columns}}};
  }
  Shape infer(Shapes inputs) const override {
    const Shape& map = inputs[0];
    return {1, over.rows ? 1 : map.h, over.columns ? 1 : map.w, over.channels ? 1 : map.c};
  }

  void forward(Lowering& step) const override {
    const Tensor y = step.make_output();
    step.add(averages ? Op(Mean{step.input(), y}) : Op(SumProducts{step.input(), {}, y}));
  }

  void backward(Lowering& step, const Tensor& dy) const override {
    const Shape& map = step.input_shape();
    const double share =
        static_cast<double>(step.node().shape.elements()) / static_cast<double>(map.elements());
    const Tensor dx = step.activation(map);
    step.add(Map{dy, dx, {.a = averages ? share : 1}});
    step.give(0, dx);
  }
};

Axes read_axes(const Entry& entry) {
  const std::vector<std::string> names = entry.texts("over");
  const auto has = [&](const char* name) { return std::ranges::count(names, name) > 0; };
  const Axes axes{has("channels"), has("rows"), has("columns")};
  if (names.empty() || std::ranges::count(std::array{axes.channels, axes.rows, axes.columns},
                                          true) != std::ssize(names)) {
    entry.refuse(R"(over is a list of some of "channels", "rows" and "columns")", "over");
  }
  return axes;
}

void add_max_pool(Draft& draft, bool rows, bool columns) {
  MaxPoolNode pool;
  pool.sliding = {.all_rows = rows, .all_columns = columns};
  draft.add(pool);
}

}  // namespace

// A maximum over channels is a pool over columns, with the two swapped.
void read_reduction(Draft& draft) {
  draft.entry.allow({"over"});
  const Axes over = read_axes(draft.entry);
  if (const std::string type = lower_case(draft.entry.text("type")); type != "max") {
    SumNode node;
    node.over = over;
    node.averages = type == "mean";
    draft.add(node);
    return;
  }
  if (over.rows || over.columns) {
    add_max_pool(draft, over.rows, over.columns);
  }
  if (over.channels) {
    const RearrangeNode swap("c h w -> w h c");
    draft.add(swap);
    add_max_pool(draft, false, true);
    draft.add(swap);
  }
}

}  // namespace convoy
