#include "compiler/lower/folds.h"

#include <fmt/format.h>

#include <map>

#include "compiler/nodes/activation.h"
#include "compiler/nodes/folded.h"
#include "compiler/nodes/pool.h"

namespace convoy {
namespace {

constexpr int kAbsent = -1;

// A convolution and the nodes that can be folded into it, by index.
struct Branch {
  int relu_before = kAbsent;  // behind a norm or bias, which the fold then applies
  int conv = kAbsent;
  int affine = kAbsent;
  int scale = kAbsent;

  int last() const { return scale != kAbsent ? scale : affine; }
};

struct Match {
  Branch main;
  std::optional<Branch> projection;  // the shortcut, if that is folded too
  int add = kAbsent;
  int shortcut = kAbsent;
  int relu = kAbsent;
  int last = kAbsent;
};

class Folder {
 public:
  Folder(Graph& graph, const StepConfig& config) : graph_(graph), config_(config) {}

  // Calls visit(match, obstacle) for each, from the last. It may fold that one.
  template <class Visit>
  void for_each_match(Visit visit) {
    std::set<int> seen;
    for (int index = graph_.graph().size() - 1; index > 0; --index) {
      if (const auto match = match_at(index); match && seen.insert(match->main.conv).second) {
        if (match->projection) {
          seen.insert(match->projection->conv);
        }
        visit(*match, obstacle(*match));
      }
    }
  }

  // All that decides whether it is faster, but for the batch.
  std::string bar(const Match& match) const {
    const auto input = [&](const Branch& branch) { return describe_map(source_of(branch).shape); };
    return fmt::format("{} from {} to {}{}", kFoldRewrite, input(match.main),
                       graph_[match.last].shape.c,
                       match.projection       ? " with a projection of " + input(*match.projection)
                       : match.add != kAbsent ? " with a shortcut"
                                              : "");
  }

  // Returns the nodes that it has changed.
  std::set<int> fold(const Match& match) {
    if (match.projection) {
      fold(*match.projection, {.last = match.projection->last()});
    }
    fold(match.main, match);
    return graph_.take_changed();
  }

 private:
  int input_of(int index) const { return graph_[index].inputs.front(); }
  const Node& source_of(const Branch& branch) const { return graph_[input_of(branch.conv)]; }
  bool has_norm(const Branch& branch) const {
    return graph_[branch.affine].as<BatchNormNode>() != nullptr;
  }
  bool is_strided(const Branch& branch) const {
    return graph_[branch.conv].as<ConvNode>()->sliding.fitted(source_of(branch).shape) != Window{};
  }
  template <class Kind>
  bool is_taken_by(int index) const {
    const Node* taker = graph_.taker(index);
    return taker != nullptr && taker->as<Kind>() != nullptr;
  }

  // The image may lack the padding that a product needs. A norm's input must be the narrower, since
  // the fold multiplies that by itself.
  std::optional<Branch> branch_ending(int index) const {
    Branch branch{.affine = index};
    if (graph_[index].as<LayerScaleNode>() != nullptr &&
        graph_.before<BiasNode>(index) != nullptr) {
      branch = {.affine = input_of(index), .scale = index};
    }
    const auto* affine = graph_[branch.affine].as<AffineNode>();
    const auto* conv =
        affine != nullptr && !affine->deferred ? graph_.before<ConvNode>(branch.affine) : nullptr;
    if (conv == nullptr) {
      return std::nullopt;
    }
    branch.conv = input_of(branch.affine);
    const int source = input_of(branch.conv);
    const Shape& input = graph_[source].shape;
    for (const int own : {branch.conv, branch.affine, branch.last()}) {
      if (graph_.graph().count_trained(graph_[own]).second > 0) {
        return std::nullopt;  // the fold's one node could not say which of its tensors train
      }
    }
    if (graph_.graph().is_image(source) || !conv->is_pointwise(input) || input.rows() == 1 ||
        (has_norm(branch) ? conv->channels < 2 * input.c : is_strided(branch))) {
      return std::nullopt;
    }
    if (has_norm(branch) && !is_strided(branch) &&
        graph_.before<ReluNode>(branch.conv) != nullptr &&
        graph_.before<AffineNode>(source) != nullptr) {
      branch.relu_before = source;
    }
    return branch;
  }

  // Of a sum's two sides, a ResNet's projection is the one that has no ReLU of its own to take.
  std::optional<Match> match_sum(int add) const {
    std::array<std::optional<Branch>, 2> sides;
    for (int side = 0; side < 2; ++side) {
      if (graph_.before<Operator>(add, side) != nullptr) {
        sides.at(side) = branch_ending(graph_[add].inputs[side]);
      }
    }
    const auto rank = [&](const std::optional<Branch>& branch) {
      return !branch || is_strided(*branch) ? 0 : branch->relu_before == kAbsent ? 1 : 2;
    };
    const int side = rank(sides[1]) > rank(sides[0]) ? 1 : 0;
    const auto& main = sides.at(side);
    const auto& other = sides.at(1 - side);
    if (!main || is_strided(*main)) {
      return std::nullopt;
    }
    return Match{*main, other && has_norm(*other) ? other : std::nullopt, add,
                 graph_[add].inputs[1 - side]};
  }

  std::optional<Match> match_at(int index) const {
    const bool has_relu =
        graph_[index].as<ReluNode>() != nullptr && graph_.before<Operator>(index) != nullptr &&
        !is_taken_by<MaxPoolNode>(index) &&
        round_up(graph_[index].shape.c, kChannelGroup) % config_.mask_multiple == 0;
    const int end = has_relu ? input_of(index) : index;
    std::optional<Match> match;
    if (graph_.adds_alike(end)) {
      match = match_sum(end);
    } else if (const auto branch = branch_ending(end); branch && !is_strided(*branch)) {
      match = {*branch};
    }
    if (!match || (has_relu && !has_norm(match->main))) {
      return std::nullopt;
    }
    match->relu = has_relu ? index : kAbsent;
    match->last = index;
    return values_saved(*match) > 0 ? match : std::nullopt;
  }

  // How many fewer values are moved for each pixel, beside the other rewrites. Only the main branch
  // counts: a projection saves about three wide tensors more.
  int values_saved(const Match& match) const {
    const Branch& branch = match.main;
    const int wide = graph_[match.last].shape.c;
    const bool is_activated = is_taken_by<ActivationNode>(match.last);
    const bool is_applied =
        match.relu == kAbsent && branch.scale == kAbsent &&
        (is_activated || is_taken_by<ReluNode>(match.last) ||
         is_taken_by<MaxPoolNode>(match.last) || is_taken_by<AddNode>(match.last));
    if (!has_norm(branch)) {  // a bias alone saves the pass that sums its gradient
      const bool is_summed_apart = is_activated || graph_.taker(match.last) == nullptr;
      return wide * (branch.scale != kAbsent ? 9 : is_summed_apart ? 1 : 0);
    }
    const int source = input_of(branch.conv);
    const int copies = (branch.relu_before == kAbsent ? 2 : 0) + (graph_.uses(source) > 1 ? 2 : 0);
    const int passes = is_applied ? 2 : match.relu != kAbsent && match.add == kAbsent ? 5 : 7;
    return passes * wide - (4 + copies) * graph_[source].shape.c;
  }

  // The same for every rank, whose batches may differ by one.
  bool has_enough_pixels(const Match& match) const {
    // The passes over matrices of the filter's size, in 16-bit values.
    const int passes = has_norm(match.main) ? 32 : 10;
    const Shape& output = graph_[match.last].shape;
    const std::int64_t rows =
        output.rows() * (config_.global_batch / config_.ranks / config_.micro_batches);
    return rows * values_saved(match) >
           std::int64_t{passes} * output.c * source_of(match.main).shape.c;
  }

  const char* obstacle(const Match& match) const {
    if (config_.fusion == Fusion::none || config_.barred_rewrites.contains(kFoldRewrite)) {
      return "it is switched off";
    }
    if (!config_.trains || match.last < graph_.graph().first_trained()) {
      return "they are frozen, and store nothing for backward";
    }
    if (config_.precision == Precision::fp16) {
      return "fp16 lacks the range for a filter times a small scale";
    }
    if (config_.folding == Folding::none) {
      return "it does not gain on this device and in this precision; --fusion all takes it";
    }
    if (config_.folding == Folding::gainful && !has_enough_pixels(match)) {
      return "they have too few pixels to pay for the small matrices";
    }
    return config_.barred_rewrites.contains(bar(match)) ? "it lost the race at their shapes"
                                                        : nullptr;
  }

  void fold(const Branch& branch, const Match& match) {
    const std::shared_ptr<FoldedNode> node =
        has_norm(branch) ? with_norm(branch, match) : with_scale(branch);
    node->conv = *graph_[branch.conv].as<ConvNode>();
    node->filter_name = graph_[branch.conv].name + ".weight";
    std::vector inputs = {
        input_of(branch.relu_before != kAbsent ? branch.relu_before : branch.conv)};
    if (match.add != kAbsent) {
      inputs.push_back(match.shortcut);
    }
    if (branch.relu_before != kAbsent) {
      graph_.defer_coefficients(branch.relu_before);
    }
    for (const int index :
         {branch.relu_before, branch.conv, branch.affine, branch.scale, match.add}) {
      if (index != kAbsent) {
        graph_.replace(index, nullptr, {});
      }
    }
    graph_.replace(match.last, node, inputs);
  }

  std::shared_ptr<FoldedNode> with_norm(const Branch& branch, const Match& match) const {
    const auto node = std::make_shared<FoldedNormNode>();
    node->norm = *graph_[branch.affine].as<BatchNormNode>();
    node->norm_name = graph_[branch.affine].name;
    node->relu_before = branch.relu_before != kAbsent;
    node->relu_after = match.relu != kAbsent;
    return node;
  }

  std::shared_ptr<FoldedNode> with_scale(const Branch& branch) const {
    const auto node = std::make_shared<FoldedScaleNode>();
    node->bias_name = graph_[branch.affine].name + ".bias";
    node->scale_name = branch.scale != kAbsent ? graph_[branch.scale].name : "";
    return node;
  }

  Editor graph_;
  const StepConfig& config_;
};

// With the node that applies the block's mask to its gradient, or that would apply its norm.
std::vector<int> with_follower(const Graph& graph, std::vector<int> nodes, bool has_relu) {
  for (int index = nodes.back() + 1; index < graph.size(); ++index) {
    const Node& node = graph[index];
    if (std::ranges::count(node.inputs, nodes.back()) > 0) {
      const auto* conv = node.as<ConvNode>();
      if (has_relu ? conv != nullptr && conv->is_pointwise(graph[nodes.back()].shape)
                   : node.as<ActivationNode>() != nullptr || node.as<ReluNode>() != nullptr) {
        nodes.push_back(index);
      }
      break;
    }
  }
  return nodes;
}

}  // namespace

void fold_convolutions(Graph& graph, const StepConfig& config) {
  Folder folder(graph, config);
  folder.for_each_match([&](const Match& match, const char* obstacle) {
    if (obstacle == nullptr) {
      folder.fold(match);
    }
  });
}

std::vector<RewriteSite> fold_sites(const Graph& graph, const StepConfig& config) {
  std::vector<RewriteSite> sites;
  Graph folded = graph;
  Folder folder(folded, config);
  folder.for_each_match([&](const Match& match, const char* obstacle) {
    if (obstacle == nullptr) {
      const std::string bar = folder.bar(match);
      const std::set<int> changed = folder.fold(match);
      const std::vector nodes(changed.begin(), changed.end());
      sites.push_back({kFoldRewrite, graph.excerpt(nodes), Race::each_shape, bar,
                       graph.excerpt(with_follower(graph, nodes, match.relu != kAbsent))});
    }
  });
  std::ranges::reverse(sites);  // the first of a shape has the node behind it that most have
  return sites;
}

std::vector<std::string> describe_folds(const Graph& graph, const StepConfig& config) {
  std::map<std::string, std::vector<int>> by_obstacle;
  Graph folded = graph;
  Folder folder(folded, config);
  folder.for_each_match([&](const Match& match, const char* obstacle) {
    by_obstacle[obstacle != nullptr ? obstacle : ""].push_back(match.main.conv);
    if (obstacle == nullptr) {
      folder.fold(match);
    }
  });
  std::vector<std::string> lines;
  lines.reserve(by_obstacle.size());
  for (const auto& [obstacle, convs] : by_obstacle) {
    const std::string blocks = fmt::format("{} block{} from {} on", convs.size(),
                                           convs.size() == 1 ? "" : "s", graph[convs.back()].label);
    lines.push_back(obstacle.empty()
                        ? fmt::format("{} takes {}", kFoldRewrite, blocks)
                        : fmt::format("{} leaves out {}: {}", kFoldRewrite, blocks, obstacle));
  }
  return lines;
}

}  // namespace convoy
