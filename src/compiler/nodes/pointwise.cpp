// The rarer functions of one value.
#include <algorithm>
#include <limits>

#include "base/text.h"
#include "compiler/nodes/kinds.h"
#include "compiler/plan/lowering.h"

namespace convoy {
namespace {

// In the order of Pointwise::Kind.
constexpr std::array<std::string_view, 12> kPointwiseTypes = {
    "shift", "clamp", "power", "elu",      "abs",  "exp",
    "log",   "erf",   "tanh",  "softplus", "mish", "gelu_tanh"};

struct PointwiseNode final : Operator {
  Pointwise function;

  Nature nature() const override {
    return {.follows = Nature::Follows::always, .by_channel = true};
  }

  toml::table describe() const override {
    toml::table keys{{"type", kPointwiseTypes.at(static_cast<int>(function.kind))}};
    for (const auto& [key, field, fallback] : keys_of(function.kind)) {
      keys.insert(key, function.*field);
    }
    return keys;
  }

  void forward(Lowering& step) const override {
    step.add(Map{step.input(), step.make_output(), function});
  }

  void backward(Lowering& step, const Tensor& dy) const override {
    if (function.kind == Pointwise::Kind::line) {
      step.give(0, dy);
      return;
    }
    const Tensor dx = step.like(dy);
    step.add(MapGrad{dy, step.input(), dx, function});
    step.give(0, dx);
  }

  struct Key {
    const char* name;
    double Pointwise::* field;
    std::optional<double> fallback;
  };

  static std::vector<Key> keys_of(Pointwise::Kind kind) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    switch (kind) {
      case Pointwise::Kind::line:
        return {{"by", &Pointwise::b}};
      case Pointwise::Kind::clamp:
        return {{"min", &Pointwise::a, -kLargest}, {"max", &Pointwise::b, kLargest}};
      case Pointwise::Kind::power:
        return {{"exponent", &Pointwise::a}};
      case Pointwise::Kind::elu:
        return {{"alpha", &Pointwise::a, 1}};
      default:
        return {};
    }
  }
};

}  // namespace

void read_pointwise(Draft& draft) {
  const Entry& entry = draft.entry;
  const auto* const type = std::ranges::find(kPointwiseTypes, lower_case(entry.text("type")));
  PointwiseNode node;
  Pointwise& function = node.function;
  function.kind = static_cast<Pointwise::Kind>(type - kPointwiseTypes.begin());
  const std::vector<PointwiseNode::Key> keys = PointwiseNode::keys_of(function.kind);
  std::vector<std::string> names(keys.size());
  std::ranges::transform(keys, names.begin(), &PointwiseNode::Key::name);
  entry.allow(names);
  for (const auto& [key, field, fallback] : keys) {
    function.*field = entry.number(key, fallback);
  }
  if (function.kind == Pointwise::Kind::clamp && function.a >= function.b) {
    entry.refuse("min must be below max", "min");
  }
  if (function.kind == Pointwise::Kind::power && function.a == 0) {
    entry.refuse("an exponent of 0 leaves nothing of the value; give another", "exponent");
  }
  draft.add(node);
}

}  // namespace convoy
