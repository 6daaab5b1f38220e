// What the reader of one kind of layer is given, to add that layer's nodes to a graph.
#pragma once

#include "compiler/graph/entry.h"
#include "compiler/graph/graph.h"

namespace convoy {

inline constexpr int kMostLayerChannels = 1 << 16;

// Whose way of drawing the first filters and biases. docs/model-files.md has the distributions.
enum class Init : std::uint8_t { pytorch, kaiming, efficientnet, regnet, convnext, densenet, vgg };

struct Draft {
  Graph& graph;
  const Entry& entry;
  Node node;  // the next one, but for its operator
  int classes;
  Init init;
  bool norm_follows = false;   // whether a batch norm comes next, and takes this layer's output
  bool left_out_bias = false;  // the reader's answer to that

  const Shape& input() const { return graph[node.inputs.front()].shape; }

  // A further node takes the value of the one before it.
  template <class Kind>
  void add(Kind op) {
    node.op = std::make_shared<Kind>(std::move(op));
    entry.blame([&] { node.inputs = {graph.add(node)}; });
  }
};

}  // namespace convoy
