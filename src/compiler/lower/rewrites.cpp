#include "compiler/lower/rewrites.h"

#include <algorithm>

#include "compiler/nodes/activation.h"
#include "compiler/nodes/affine.h"
#include "compiler/nodes/arithmetic.h"
#include "compiler/nodes/convolution.h"
#include "compiler/nodes/pool.h"

namespace convoy {
namespace {

// A graph that is being rewritten, and the nodes that the rewrite at hand has changed.
class Editor {
 public:
  explicit Editor(Graph& graph) : graph_(graph), uses_(graph.uses()) {}

  const Node& operator[](int index) const { return graph_[index]; }

  // The operator of a node's input, if it is of this kind and may be fused with the node.
  template <class Kind>
  const Kind* before(int index, int input = 0) const {
    const int from = graph_[index].inputs[input];
    const bool is_own = uses_[from] == 1 && graph_[from].block == graph_[index].block;
    return is_own ? graph_[from].template as<Kind>() : nullptr;
  }

  // Has the node apply the coefficients of each norm or bias that it takes.
  void defer_coefficients(int index) {
    for (int input = 0; input < std::ssize(graph_[index].inputs); ++input) {
      if (const auto* affine = before<AffineNode>(index, input)) {
        const std::shared_ptr<AffineNode> deferred = affine->copy();
        deferred->deferred = true;
        const int from = graph_[index].inputs[input];
        graph_.replace(from, deferred, graph_[from].inputs);
        changed_.insert({from, index});
      }
    }
  }

  // One operator takes the place of a node and of its input.
  template <class Kind>
  void merge(int index, const Kind& op) {
    const int absorbed = graph_[index].inputs.front();
    graph_.replace(index, std::make_shared<Kind>(op), graph_[absorbed].inputs);
    graph_.replace(absorbed, nullptr, {});
    changed_.insert({absorbed, index});
  }

  std::set<int> take_changed() { return std::exchange(changed_, {}); }

 private:
  Graph& graph_;
  std::vector<int> uses_;
  std::set<int> changed_;
};

// relu?(norm?(a) + norm?(b)) is one pass each way, and keeps a bit for each element.
void fuse_residual(Editor& graph, int index) {
  const auto adds_alike = [&](int at) {
    const Node& node = graph[at];
    return node.as<AddNode>() != nullptr &&
           graph[node.inputs[0]].shape == graph[node.inputs[1]].shape;
  };
  if (graph[index].as<ReluNode>() != nullptr && graph.before<AddNode>(index) != nullptr &&
      adds_alike(graph[index].inputs.front())) {
    AddNode add;
    add.relu = true;
    graph.merge(index, add);
  }
  if (adds_alike(index)) {
    graph.defer_coefficients(index);
  }
}

// max_pool(relu?(norm?(x))) writes only the pooled map, and keeps its winners.
void fuse_pool(Editor& graph, int index) {
  if (const auto* plain = graph[index].as<MaxPoolNode>()) {
    if (graph.before<ReluNode>(index) != nullptr) {
      MaxPoolNode pool = *plain;
      pool.relu = true;
      graph.merge(index, pool);
    }
    graph.defer_coefficients(index);
  }
}

// f(norm(x)) never stores norm(x).
void fuse_activation(Editor& graph, int index) {
  if (graph[index].as<ReluNode>() != nullptr || graph[index].as<ActivationNode>() != nullptr) {
    graph.defer_coefficients(index);
  }
}

struct Rewrite {
  const char* name;
  void (*fuse)(Editor&, int index);  // at the last node of the pattern
};

// Where patterns overlap, the earlier one wins.
constexpr Rewrite kRewrites[] = {{"residual-rewrite", fuse_residual},
                                 {"pool-rewrite", fuse_pool},
                                 {"activation-rewrite", fuse_activation}};

std::vector<RewriteSite> apply_rewrites(Graph& graph, const StepConfig& config) {
  std::vector<RewriteSite> sites;
  Editor editor(graph);
  for (const Rewrite& rewrite : kRewrites) {
    const bool applies =
        config.fusion != Fusion::none && !config.barred_rewrites.contains(rewrite.name);
    for (int index = graph.size() - 1; applies && index > 0; --index) {
      rewrite.fuse(editor, index);
      if (const std::set<int> nodes = editor.take_changed(); !nodes.empty()) {
        sites.push_back({rewrite.name, {nodes.begin(), nodes.end()}});
      }
    }
  }
  return sites;
}

// A convolution also sums its output for the batch norm behind it. That saves nothing else and
// changes no collective, so a back end may still take the two apart for a shape. The two must be
// adjacent, since synchronised norms share one buffer for their sums. A library's sums have no
// pivot, and are checked only down to the usual epsilon.
void fuse_statistics(Graph& graph) {
  const Editor editor(graph);
  for (int index = 1; index < graph.size(); ++index) {
    const auto* norm = graph[index].as<BatchNormNode>();
    const auto* plain = norm != nullptr ? editor.before<ConvNode>(index) : nullptr;
    if (plain != nullptr && graph[index].inputs.front() == index - 1 &&
        norm->epsilon >= kNormEpsilon) {
      const auto conv = std::make_shared<ConvNode>(*plain);
      conv->measures = true;
      graph.replace(index - 1, conv, graph[index - 1].inputs);
    }
  }
}

}  // namespace

std::vector<std::string> rewrite_names() {
  std::vector<std::string> names;
  for (const Rewrite& rewrite : kRewrites) {
    names.emplace_back(rewrite.name);
  }
  return names;
}

Graph rewritten(Graph graph, const StepConfig& config) {
  apply_rewrites(graph, config);
  if (config.fuse_statistics) {
    fuse_statistics(graph);
  }
  return graph;
}

std::vector<RewriteSite> rewrite_sites(Graph graph, const StepConfig& config) {
  return apply_rewrites(graph, config);
}

}  // namespace convoy
