#include "compiler/model/description.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/model/regularisers.h"
#include "compiler/model/scope.h"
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

const LayerKind* find_kind(const std::string& type) {
  const auto* found = std::ranges::find(kLayerKinds, type, &LayerKind::type);
  return found == std::end(kLayerKinds) ? nullptr : found;
}

bool is_container(const std::string& type) { return type == "block" || type == "residual"; }

// The keys that "$key" stands for anywhere in a block's definition.
void collect_arguments(const toml::node& node, std::vector<std::string>& keys) {
  if (const std::string text = node.value_or(std::string()); text.starts_with('$')) {
    keys.insert(keys.end(), std::ranges::count(keys, text.substr(1)) == 0 ? 1 : 0, text.substr(1));
  } else if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) {
      collect_arguments(item, keys);
    }
  } else if (const toml::table* table = node.as_table()) {
    for (const auto& [key, item] : *table) {
      collect_arguments(item, keys);
    }
  }
}

class DescriptionReader {
 public:
  DescriptionReader(Graph& graph, const Entry& top, const std::string& source, int classes)
      : graph_(graph),
        source_(source),
        classes_(classes),
        init_(static_cast<Init>(top.choice("init", {"default", "kaiming", "efficientnet", "regnet",
                                                    "convnext", "densenet", "vgg"}))) {
    if (top.has("blocks") && (blocks_ = top.find("blocks")->as_table()) == nullptr) {
      top.refuse("blocks holds named blocks, each under its own [blocks.NAME]", "blocks");
    }
  }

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

  // A value that nothing takes is most likely a slip, and its parameters would get no gradient.
  void require_all_used(int output) const {
    const std::vector<int> uses = graph_.uses();
    for (int index = 1; index < graph_.size(); ++index) {
      if (uses[index] == 0 && index != output) {
        throw InputError("{}", complaints_if_unused_.at(index));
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
      entry.refuse(joins ? R"(this needs two values or more, such as from = ["input", "previous"])"
                         : "this takes one value; only add, multiply and concat take several",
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
    } else if (is_container(type)) {
      allow_container_keys(entry, type, false);
      name = scope.name_for(entry, type == "residual" ? "res" : "block", copy);
      scope.previous = read_container(entry, type, Scope(scope, name, inputs.front()));
    } else {
      const toml::table& definition = definition_of(entry);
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

  static void allow_container_keys(const Entry& entry, const std::string& type,
                                   bool is_definition) {
    std::vector<std::string> keys = {"layers"};
    if (type == "residual") {
      keys.insert(keys.end(), {"relu", "shortcut"});
    }
    if (is_definition) {
      keys.insert(keys.end(), {"type", "defaults"});
    }
    is_definition ? entry.allow_only(keys) : entry.allow(keys);
  }

  const toml::table& definition_of(const Entry& entry) const {
    const std::string type = entry.text("type");
    if (const toml::table* found =
            blocks_ != nullptr ? blocks_->get_as<toml::table>(type) : nullptr) {
      return *found;
    }
    std::vector<std::string> types = {"block", "residual"};
    for (const LayerKind& kind : kLayerKinds) {
      types.emplace_back(kind.type);
    }
    for (const auto& [key, definition] : blocks_ != nullptr ? *blocks_ : toml::table()) {
      types.push_back(printable(std::string(key.str())));
    }
    entry.refuse(
        fmt::format("unknown type '{}'; choose one of {}", printable(type), join(types, ", ")),
        "type");
  }

  int read_named_block(const Entry& use, const toml::table& table, Scope scope) {
    std::vector<std::string> keys;
    collect_arguments(table, keys);
    use.allow(keys);
    const Entry::Arguments arguments{use, table.get_as<toml::table>("defaults")};
    const Entry definition(table, source_, &arguments);
    const std::string type =
        definition.choice("type", {"block", "residual"}) == 0 ? "block" : "residual";
    allow_container_keys(definition, type, true);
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
    for (int at = output; at > input; at = graph_[at].inputs.front()) {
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
    const bool omits = !is_listed && entry.choice("shortcut", {"project", "none"}) == 1 && changes;
    if (changes && is_listed) {
      read_layers(entry.entries("shortcut"), scope);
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
  const toml::table* blocks_ = nullptr;
  int layers_ = 0;
  int containers_ = 0;
  int nesting_ = 0;
  int depth_ = 0;
  std::vector<int> residual_sums_;
  std::map<int, std::string> complaints_if_unused_;  // by value
};

}  // namespace

Graph read_description(const Description& description, Shape image, int classes) {
  const std::string source = description.is_file ? description.name : "";
  const toml::table table = parse_toml(description.text, description.name);
  const Entry top(table, source);
  top.allow_only({"layers", "init", "blocks", "drop_path"});
  const std::vector<Entry> entries = top.entries("layers");
  Graph graph(description.name, image);
  DescriptionReader reader(graph, top, source, classes);
  Scope scope;
  reader.read_layers(entries, scope);
  reader.require_all_used(scope.previous);
  const auto filters = [](const Node& node) { return node.as<ConvNode>() != nullptr; };
  if (graph.output() != Shape{.c = classes} || std::ranges::none_of(graph.nodes(), filters)) {
    entries.back().refuse(fmt::format(
        R"(the model ends in {}, and the data's classes need 1x1x{}; end it with {{ type = "linear" }})",
        describe_map(graph.output()), classes));
  }
  const bool reaches = top.choice("drop_path", {"reach", "approach"}) == 0;
  add_drop_path(graph, reader.residual_sums(), description.drop_path, reaches);
  graph.finish();
  add_dropout(graph, description.dropout);
  return graph;
}

bool same_description(const std::string& a, const std::string& b) {
  return parse_toml(a, "the model") == parse_toml(b, "the model");
}

}  // namespace convoy
