// Concatenating and splitting along the channels. Both copy, since tensors are dense.
#include <numeric>

#include "compiler/nodes/kinds.h"
#include "compiler/plan/lowering.h"

namespace convoy {
namespace {

struct ConcatNode final : Operator {
  Nature nature() const override { return {}; }
  toml::table describe() const override { return toml::table{{"type", "concat"}}; }

  Shape infer(Shapes inputs) const override {
    Shape all = inputs[0];
    for (const Shape& input : inputs.subspan(1)) {
      if (input.h != all.h || input.w != all.w) {
        throw InputError("{} and {} cannot be concatenated; give them one height and width",
                         describe_map(inputs[0]), describe_map(input));
      }
      all.c += input.c;
    }
    if (all.c > kMostLayerChannels) {
      throw InputError("this makes {} channels, and the limit is {}", all.c, kMostLayerChannels);
    }
    return all;
  }

  void forward(Lowering& step) const override {
    Splice splice{.y = step.make_output()};
    for (int i = 0, to = 0; i < step.inputs(); to += step.input_shape(i++).c) {
      splice.pieces.at(i) = {step.input(i), 0, to, step.input_shape(i).c};
    }
    step.add("concat", splice);
  }

  void backward(Lowering& step, const Tensor& dy) const override {
    for (int i = 0, from = 0; i < step.inputs(); from += step.input_shape(i++).c) {
      step.give(i, Piece{dy, from, 0, step.input_shape(i).c});
    }
  }
};

// One part of a split.
struct SplitNode final : Operator {
  int first = 0;
  int count = 0;

  Nature nature() const override { return {}; }
  toml::table describe() const override {
    return toml::table{{"type", "split"}, {"first", first}, {"count", count}};
  }
  Shape infer(Shapes inputs) const override { return {1, inputs[0].h, inputs[0].w, count}; }

  void forward(Lowering& step) const override {
    step.add("split", Splice{{Piece{step.input(), first, 0, count}}, step.make_output()});
  }

  void backward(Lowering& step, const Tensor& dy) const override {
    step.give(0, Piece{dy, 0, first, count});
  }
};

}  // namespace

void read_concat(Draft& draft) {
  draft.entry.allow({});
  const std::vector<int> all = std::exchange(draft.node.inputs, {});
  for (std::size_t i = 0; i < all.size(); ++i) {
    draft.node.inputs.push_back(all[i]);
    if (i + 1 == all.size() || draft.node.inputs.size() == Splice::kMostPieces) {
      draft.add(ConcatNode());
    }
  }
}

void read_split(Draft& draft) {
  const Entry& entry = draft.entry;
  entry.allow({"sizes", "parts", "part"});
  if (entry.has("sizes") && entry.has("parts")) {
    entry.refuse("a split has equal parts or a list of sizes; give one of the two");
  }
  const int channels = draft.input().c;
  std::vector<int> sizes = entry.integers("sizes", 1, kMostLayerChannels);
  if (sizes.empty()) {
    const int parts = entry.integer("parts", 1, kMostLayerChannels, 2);
    sizes.assign(parts, channels / parts);
  }
  if (std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0}) != channels) {
    entry.refuse(fmt::format("the parts do not add up to the {} channels here; give sizes that do",
                             channels));
  }
  const int part = entry.integer("part", 0, static_cast<int>(sizes.size()) - 1);
  SplitNode node;
  node.first = std::accumulate(sizes.begin(), sizes.begin() + part, 0);
  node.count = sizes[part];
  draft.add(node);
}

}  // namespace convoy
