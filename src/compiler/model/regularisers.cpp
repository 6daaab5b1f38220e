#include "compiler/model/regularisers.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/nodes/dropout.h"

namespace convoy {
namespace {

void insert_dropout(Graph& graph, int index, int input, double probability, bool whole_samples) {
  Node node{.op = std::make_shared<DropoutNode>(probability, whole_samples), .inputs = {input}};
  node.settings = fmt::format("p {}", probability);
  node.depth = graph[index].depth;
  graph.insert(index, std::move(node));
}

}  // namespace

void add_drop_path(Graph& graph, const std::vector<int>& sums, double probability, bool reaches) {
  const int before = graph.size();
  const auto steps = static_cast<double>(sums.size() - (reaches ? 1 : 0));
  for (std::size_t i = sums.size(); probability > 0 && i-- > 0;) {
    const double share = sums.size() == 1 ? 1 : static_cast<double>(i) / steps;
    if (sums[i] != kNoSum && share > 0) {
      insert_dropout(graph, sums[i], graph[sums[i]].inputs.front(), probability * share, true);
    }
  }
  if (probability > 0 && graph.size() == before) {
    throw InputError(
        "{} has no residual block to drop; leave out --drop-path, and give a captured module its "
        "own rate",
        graph.name());
  }
}

void add_dropout(Graph& graph, double probability) {
  if (probability == 0) {
    return;
  }
  if (!graph.has_features()) {
    throw InputError("{} has nothing before its classifier; leave out --dropout", graph.name());
  }
  const int last = graph.classifier() - 1;
  if (const auto* own = graph[last].as<DropoutNode>(); own != nullptr && !own->whole_samples) {
    graph.replace(last, std::make_shared<DropoutNode>(probability, false), graph[last].inputs);
    return;
  }
  insert_dropout(graph, last + 1, last, probability, false);
  graph.finish();
}

}  // namespace convoy
