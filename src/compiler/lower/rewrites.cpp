#include "compiler/lower/rewrites.h"

#include <algorithm>

#include "compiler/lower/folds.h"
#include "compiler/nodes/activation.h"
#include "compiler/nodes/convolution.h"
#include "compiler/nodes/group_norm.h"
#include "compiler/nodes/pool.h"
#include "compiler/nodes/squeeze_excite.h"

namespace convoy {
namespace {

// relu?(norm?(a) + norm?(b)) is one pass each way, and keeps a bit for each element.
void fuse_residual(Editor& graph, int index) {
  if (graph[index].as<ReluNode>() != nullptr && graph.before<AddNode>(index) != nullptr &&
      graph.adds_alike(graph[index].inputs.front())) {
    AddNode add;
    add.relu = true;
    graph.merge(index, add);
  }
  if (graph.adds_alike(index)) {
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

std::optional<Activation> activation_of(const Node& node) {
  if (const auto* own = node.as<ActivationNode>()) {
    return own->activation;
  }
  return node.as<ReluNode>() != nullptr ? std::optional(Activation{Function::relu}) : std::nullopt;
}

// a * gate(mean(a)), where a = f(norm?(x)), never stores a. Backward crosses the map no more often
// than without the gate.
void fuse_gate(Editor& graph, int index) {
  for (int side = 0; side < 2 && graph[index].as<MultiplyNode>() != nullptr; ++side) {
    const int map = graph[index].inputs[side];
    const int gate = graph[index].inputs[1 - side];
    const std::optional<Activation> activation = activation_of(graph[map]);
    if (!activation || graph.uses(map) != 2 || graph.uses(graph[map].inputs.front()) != 1 ||
        graph[gate].shape != Shape{.c = graph[map].shape.c} || !graph.go_together(map, index)) {
      continue;
    }
    for (int pool = map + 1; pool < index; ++pool) {
      if (graph[pool].inputs == std::vector{map} && graph[pool].op->nature().squeezes) {
        const int z = graph[map].inputs.front();
        graph.defer_coefficients(map);
        graph.replace(map, nullptr, {});
        graph.replace(pool, std::make_shared<SqueezeNode>(*activation), {z});
        graph.replace(index, std::make_shared<ExciteNode>(*activation), {z, gate, pool});
        return;
      }
    }
  }
}

// layer_norm(bias?(x)) is one pass each way.
void fuse_layer_norm(Editor& graph, int index) {
  const auto* plain = graph[index].as<GroupNormNode>();
  if (plain != nullptr && plain->groups == 0 && graph[index].shape.c <= kWidestLayerNorm) {
    const auto norm = std::make_shared<GroupNormNode>(*plain);
    norm->fused = true;
    graph.replace(index, norm, graph[index].inputs);
    if (graph.before<BiasNode>(index) != nullptr) {
      graph.defer_coefficients(index);
    }
  }
}

// f(norm(x)) never stores norm(x).
void fuse_activation(Editor& graph, int index) {
  if (activation_of(graph[index])) {
    graph.defer_coefficients(index);
  }
}

// The image goes to a strided convolution as patches.
void pack_stem(Editor& graph, int index) {
  const auto* plain = graph[index].as<ConvNode>();
  if (plain == nullptr || plain->groups > 1 || plain->standardization ||
      !graph.graph().is_image(graph[index].inputs.front()) || graph.uses(0) != 1) {
    return;
  }
  const Shape& image = graph[0].shape;
  if (const Window window = plain->sliding.fitted(image); PackedStem::suits(window, image)) {
    const auto conv = std::make_shared<ConvNode>(*plain);
    conv->packed = PackedStem::of(window, image);
    graph.replace(index, conv, {0});
  }
}

struct Rewrite {
  const char* name;
  void (*fuse)(Editor&, int index);  // at the last node of the pattern
  Race race = Race::none;
};

// Where patterns overlap, the earlier one wins.
constexpr Rewrite kRewrites[] = {{"residual-rewrite", fuse_residual},
                                 {"pool-rewrite", fuse_pool},
                                 {"gate-rewrite", fuse_gate, Race::largest},
                                 {"layer-norm-rewrite", fuse_layer_norm, Race::largest},
                                 {"activation-rewrite", fuse_activation},
                                 {kStemRewrite, pack_stem, Race::each_shape}};

// Returns each place's rewrite and nodes.
auto apply_rewrites(Graph& graph, const StepConfig& config) {
  std::vector<std::pair<Rewrite, std::vector<int>>> sites;
  Editor editor(graph);
  for (const Rewrite& rewrite : kRewrites) {
    const bool applies = config.fusion != Fusion::none &&
                         !config.barred_rewrites.contains(rewrite.name) &&
                         (config.packs_stem || rewrite.fuse != pack_stem);
    for (int index = graph.size() - 1; applies && index > 0; --index) {
      rewrite.fuse(editor, index);
      if (const std::set<int> nodes = editor.take_changed(); !nodes.empty()) {
        sites.push_back({rewrite, {nodes.begin(), nodes.end()}});
      }
    }
  }
  return sites;
}

// A 1x1 convolution without a bias commutes with an average over pixels, and has fewer to multiply
// behind it. That takes no kernel of its own, and so needs no proof. The image may lack the padding
// that a pool needs.
void pool_first(Graph& graph) {
  const Editor editor(graph);
  for (int index = graph.size() - 1; index > 0; --index) {
    if (!graph[index].op || !graph[index].op->nature().averages) {
      continue;
    }
    const int from = graph[index].inputs.front();
    const auto* conv = graph[from].as<ConvNode>();
    if (conv == nullptr || editor.uses(from) != 1 || !editor.go_together(from, index)) {
      continue;
    }
    const int source = graph[from].inputs.front();
    if (source != 0 && conv->sliding.fitted(graph[source].shape) == Window{} &&
        graph[index].shape.rows() < graph[from].shape.rows()) {
      graph.commute(index);
    }
  }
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

// conv(f(norm?(x))) never stores what the convolution reads, and works it out again for the weight
// gradient.
void fuse_prologues(Graph& graph) {
  const std::vector<int> uses = graph.uses();
  const int classifier = graph.classifier();
  for (int index = 1; index < graph.size(); ++index) {
    const auto* conv = graph[index].as<ConvNode>();
    if (conv == nullptr) {
      continue;
    }
    const int from = graph[index].inputs.front();
    const std::optional<Activation> activation = activation_of(graph[from]);
    if (activation && uses[from] == 1 && from != classifier - 1 &&
        conv->can_apply(activation->function, graph[from].shape)) {
      const auto node = std::make_shared<ActivationNode>();
      node->activation = *activation;
      node->deferred = true;
      graph.replace(from, node, graph[from].inputs);
    }
  }
}

}  // namespace

std::vector<std::string> rewrite_names() {
  std::vector<std::string> names = {kFoldRewrite};
  for (const Rewrite& rewrite : kRewrites) {
    names.emplace_back(rewrite.name);
  }
  return names;
}

Graph rewritten(Graph graph, const StepConfig& config) {
  fold_convolutions(graph, config);
  apply_rewrites(graph, config);
  if (config.fusion != Fusion::none) {
    pool_first(graph);
  }
  if (config.fuse_statistics) {
    fuse_statistics(graph);
  }
  if (config.prologues) {
    fuse_prologues(graph);
  }
  return graph;
}

// Evaluation has no folds, so the other rewrites' places are those that they have without them.
std::vector<RewriteSite> rewrite_sites(Graph graph, const StepConfig& config) {
  std::vector<RewriteSite> sites = fold_sites(graph, config);
  Graph fused = graph;
  for (const auto& [rewrite, nodes] : apply_rewrites(fused, config)) {
    if (const int last = nodes.back(); fused[last].as<ExciteNode>() != nullptr) {
      // The mean stands in for the gate, whose own layers are no part of the rewrite.
      graph.replace(last, graph[last].op, {nodes.end() - 3, nodes.end() - 1});
    }
    const Graph block = graph.excerpt(nodes);
    sites.push_back({rewrite.name, block, rewrite.race, rewrite.name, block});
  }
  return sites;
}

}  // namespace convoy
