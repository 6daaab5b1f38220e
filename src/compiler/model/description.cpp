#include "compiler/model/description.h"

#include <algorithm>
#include <climits>

#include "base/text.h"
#include "compiler/graph/parameters.h"
#include "compiler/model/named_blocks.h"
#include "compiler/model/regularisers.h"
#include "compiler/model/scope.h"
#include "compiler/model/tensor_notes.h"
#include "compiler/nodes/activation.h"
#include "compiler/nodes/affine.h"
#include "compiler/nodes/arithmetic.h"
#include "compiler/nodes/convolution.h"
#include "compiler/nodes/kinds.h"

namespace convoy {
namespace {

constexpr int kMostLayers = 2000;
constexpr int kDeepestNesting = 16;

std::string type_of(const Entry& entry) { return lower_case(entry.text("type")); }

std::vector<std::string> keys_of_container(const std::string& type, std::vector<std::string> keys) {
  keys.emplace_back("layers");
  if (type == "residual") {
    keys.insert(keys.end(), {"relu", "shortcut"});
  }
  return keys;
}

class DescriptionReader {
 public:
  DescriptionReader(Graph& graph, const Entry& top, const std::string& source, int classes)
      : graph_(graph),
        source_(source),
        classes_(classes),
        init_(static_cast<Init>(top.choice("init", {"default", "kaiming", "efficientnet", "regnet",
                                                    "convnext", "densenet", "vgg"}))),
        blocks_(top, source) {}

  void read_layers(const std::vector<Entry>& entries, Scope& scope) {
    for (std::size_t at = 0; at < entries.size(); ++at) {
      const Entry& entry = entries[at];
      const Entry* next = at + 1 < entries.size() ? &entries[at + 1] : nullptr;
      const bool norm_follows = next != nullptr && type_of(*next) == "norm" && !next->has("from");
      const int copies = entry.integer("repeat", 0, kMostLayers, 1);
      const int start = entry.integer("start", 0, kMostLayers, 0);
      const bool counts = entry.has("repeat") || entry.has("start");
      depth_ -= entry.flag("same_rate", false) && nesting_ == 0 && depth_ > 0 ? 1 : 0;
      for (int copy = 0; copy < copies; ++copy) {
        const int first_node = graph_.size();
        read_entry(entry, scope, counts ? std::optional(start + copy) : std::nullopt,
                   norm_follows && copy + 1 == copies);
        const auto trains = [&](const Node& node) { return !graph_.parameters(node).empty(); };
        if (nesting_ == 0 &&
            std::any_of(graph_.nodes().begin() + first_node, graph_.nodes().end(), trains)) {
          ++depth_;
        }
      }
    }
  }

  // Whatever the file says and the network would not do is most likely a slip.
  void require_all_used(int output) const {
    const std::vector<int> uses = graph_.uses();
    for (int index = 1; index < graph_.size(); ++index) {
      if (uses[index] == 0 && index != output) {
        throw InputError("{}", complaints_if_unused_.at(index));
      }
      if (uses[index] > 1 && complaints_if_shared_.contains(index)) {
        throw InputError("{}", complaints_if_shared_.at(index));
      }
    }
    for (const auto& [list, complaint] : idle_shortcuts_) {
      if (!complaint.empty()) {
        throw InputError("{}", complaint);
      }
    }
  }

  const std::vector<int>& residual_sums() const { return residual_sums_; }

 private:
  void read_entry(const Entry& entry, Scope& scope, std::optional<int> copy, bool norm_follows) {
    const std::string type = type_of(entry);
    const LayerKind* kind = find_kind(type);
    const std::vector<int> inputs = scope.inputs_of(entry);
    if (const bool joins = kind != nullptr && kind->joins; joins != (inputs.size() > 1)) {
      entry.refuse(
          joins ? R"(this needs two values or more, such as from = ["input", "previous"])"
                : "this takes one value; only add, multiply, maximum and concat take several",
          "from");
    }
    if ((kind != nullptr ? ++layers_ : ++containers_) > kMostLayers) {
      entry.refuse(fmt::format("a model has at most {} layers", kMostLayers));
    }
    std::string name;
    if (kind != nullptr) {
      name = scope.name_for(entry, kind->stem, copy);
      if (name.empty() && kind->stem != nullptr) {
        entry.refuse("a layer with parameters needs a name; give one, or leave the key out",
                     "name");
      }
      Draft draft = draft_for(entry, inputs, name);
      draft.norm_follows = norm_follows;
      kind->read(draft);
      scope.previous = draft.node.inputs.front();
      if (draft.left_out_bias) {
        complaints_if_shared_[scope.previous] = entry.located(
            R"(a norm follows, and another layer takes this too; give bias = "always" or false)");
      }
    } else if (is_container(type)) {
      entry.allow(keys_of_container(type, {}));
      name = scope.name_for(entry, type == "residual" ? "res" : "block", copy);
      scope.previous = read_container(entry, type, Scope(scope, name, inputs.front()));
    } else {
      const toml::table& definition = blocks_.used_by(entry);
      name = scope.name_for(entry, entry.text("type").c_str(), copy);
      scope.previous = read_named_block(entry, definition, Scope(scope, name, inputs.front()));
    }
    scope.define(name, scope.previous);
    complaints_if_unused_.try_emplace(
        scope.previous,
        entry.located(
            "nothing takes this layer's output; name it in a later layer's `from`, or remove it"));
  }

  Draft draft_for(const Entry& entry, const std::vector<int>& inputs, const std::string& name) {
    Node node{.inputs = inputs, .name = name, .depth = depth_};
    node.settings = entry.settings();
    return {graph_, entry, std::move(node), classes_, init_};
  }

  int read_named_block(const Entry& use, const toml::table& table, Scope scope) {
    const Entry::Arguments arguments{use, table.get_as<toml::table>("defaults")};
    const Entry definition(table, source_, &arguments);
    const std::string type =
        definition.choice("type", {"block", "residual"}) == 0 ? "block" : "residual";
    definition.allow_only(keys_of_container(type, {"type", "defaults"}));
    return read_container(definition, type, std::move(scope));
  }

  int read_container(const Entry& entry, const std::string& type, Scope scope) {
    if (++nesting_ > kDeepestNesting) {
      entry.refuse(
          fmt::format("blocks nest at most {} deep, and none may use itself", kDeepestNesting));
    }
    read_layers(entry.entries("layers"), scope);
    const int output = type == "residual" ? close_residual(entry, scope) : scope.previous;
    --nesting_;
    return output;
  }

  // The product of the strides on the main path between two values.
  Window strides_between(int input, int output) const {
    Window window;
    for (int at = output; at > input && !graph_[at].inputs.empty();
         at = graph_[at].inputs.front()) {
      const Nature nature = graph_[at].op->nature();
      window.rows.stride = std::min(window.rows.stride * nature.row_stride, kLargestWindow);
      window.columns.stride =
          std::min(window.columns.stride * nature.column_stride, kLargestWindow);
    }
    return window;
  }

  // The shortcut is the identity unless the body changes the shape.
  int close_residual(const Entry& entry, Scope& scope) {
    const int body = std::exchange(scope.previous, scope.input);
    const Window strides = strides_between(scope.input, body);
    const bool changes = strides != Window{} || graph_[body].shape.c != graph_[scope.input].shape.c;
    const bool is_listed = entry.has("shortcut") && !entry.is_text("shortcut");
    const bool omits =
        !is_listed && entry.choice("shortcut", {"project", "none"}, "layers") == 1 && changes;
    if (changes && is_listed) {
      read_layers(entry.entries("shortcut"), scope);
      idle_shortcuts_[entry.find("shortcut")].clear();
    } else if (is_listed) {
      idle_shortcuts_.try_emplace(
          entry.find("shortcut"),
          entry.located("this block keeps its shape wherever it is used, so its shortcut is the "
                        "identity; for two paths, use a block that ends in an add"));
    } else if (changes && !omits) {
      scope.previous = project(entry, scope, strides, graph_[body].shape.c);
    }
    Draft draft = draft_for(entry, {body}, "");
    if (!omits) {
      if (const Shape& bypass = graph_[scope.previous].shape; bypass != graph_[body].shape) {
        entry.refuse(fmt::format(
            "the block's body gives {} and its shortcut {}, which cannot be added; pad the "
            "body's windows so that only strides change the size",
            describe_map(graph_[body].shape), describe_map(bypass)));
      }
      // A ReLU behind a norm of zero would pass no gradient, ever.
      if (body > scope.input && graph_[body].as<BatchNormNode>() != nullptr) {
        graph_.mark_end_of_branch(body);
      }
      draft.node.inputs.push_back(scope.previous);
      draft.add(AddNode());
    }
    residual_sums_.push_back(omits ? kNoSum : graph_.size() - 1);
    if (entry.flag("relu", true)) {
      draft.add(ReluNode());
    }
    return draft.node.inputs.front();
  }

  // As a ResNet's shortcut does.
  int project(const Entry& entry, Scope& scope, const Window& strides, int channels) {
    ConvNode conv;
    conv.channels = channels;
    conv.sliding.window = strides;
    conv.init = init_;
    Draft draft = draft_for(entry, {scope.input}, scope.claim(entry, "downsample.0"));
    draft.add(conv);
    draft.node.name = scope.claim(entry, "downsample.1");
    draft.add(BatchNormNode());
    return draft.node.inputs.front();
  }

  Graph& graph_;
  const std::string& source_;
  int classes_;
  Init init_;
  NamedBlocks blocks_;
  int layers_ = 0;
  int containers_ = 0;
  int nesting_ = 0;
  int depth_ = 0;
  std::vector<int> residual_sums_;
  std::map<int, std::string> complaints_if_unused_;  // by value
  std::map<int, std::string> complaints_if_shared_;
  std::map<const toml::node*, std::string> idle_shortcuts_;  // the complaint is empty once used
};

void require_image_size(const Entry& top, const Shape& image) {
  if (const auto [height, width] = read_pair(top, "image_size", INT_MAX, {image.h, image.w});
      height != image.h || width != image.w) {
    top.refuse(fmt::format("the model holds only for {0}x{1} images, and these are {2}x{3}; give "
                           "--image-size {0},{1} and no other size, or capture its module again at "
                           "{2}x{3}",
                           height, width, image.h, image.w),
               "image_size");
  }
}

void require_something_to_train(const Graph& graph, const Entry& top) {
  bool trains = false;
  top.blame([&] { trains = has_something_to_train(graph); });
  if (!trains) {
    top.refuse("every tensor is frozen; leave one to train", "tensors");
  }
}

}  // namespace

Graph read_description(const Description& description, Shape image, int classes) {
  const std::string source = description.is_file ? description.name : "";
  const toml::table table = parse_toml(description.text, description.name);
  const Entry top(table, source);
  top.allow_only({"layers", "init", "blocks", "drop_path", "image_size", "tensors"});
  require_image_size(top, image);
  if (!top.has("layers") && top.has("blocks")) {
    top.refuse("the model has no layers; put their list before the first [blocks.NAME]");
  }
  const std::vector<Entry> entries = top.entries("layers");
  Graph graph(description.name, image);
  DescriptionReader reader(graph, top, source, std::max(classes, 1));
  Scope scope;
  reader.read_layers(entries, scope);
  reader.require_all_used(scope.previous);
  if (graph.uses().front() == 0) {
    entries.front().refuse(R"(no layer takes the image; give one from = "input")");
  }
  const std::string remedy = R"(end it with { type = "linear" }, without channels)";
  classes = classes == kAnyClasses ? graph.classes() : classes;
  if (graph.output() != Shape{.c = classes}) {
    entries.back().refuse(
        fmt::format("the model ends in {}, and the data's classes need 1x1x{}; {}",
                    describe_map(graph.output()), classes, remedy));
  }
  if (std::ranges::none_of(graph.nodes(), &Node::as<ConvNode>)) {
    entries.back().refuse("the model has no convolution or linear layer; " + remedy);
  }
  const bool reaches = top.choice("drop_path", {"reach", "approach"}) == 0;
  add_drop_path(graph, reader.residual_sums(), description.drop_path, reaches);
  graph.set_notes(read_tensor_notes(top, source));
  graph.finish();
  require_something_to_train(graph, top);
  add_dropout(graph, description.dropout);
  return graph;
}

bool same_description(const std::string& a, const std::string& b) {
  return parse_toml(a, "the model") == parse_toml(b, "the model");
}

}  // namespace convoy
