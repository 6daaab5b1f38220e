#include "compiler/model/named_blocks.h"

#include <algorithm>

#include "base/text.h"

namespace convoy {
namespace {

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

void check_definition(const std::string& name, const toml::node& node, const std::string& source) {
  const Entry definition(node, source);
  if (find_kind(lower_case(name)) != nullptr || is_container(lower_case(name))) {
    definition.refuse(fmt::format("{} is a type of layer already; rename the block", name));
  }
  std::vector<std::string> keys;
  collect_arguments(node, keys);
  for (const std::string& key : keys) {
    if (key.find_first_of("*/+() ") != std::string::npos) {
      definition.refuse(fmt::format(
          "a model file has no arithmetic; make ${} an argument of its own", printable(key)));
    }
  }
  if (const toml::node* defaults = node.as_table()->get("defaults")) {
    if (!defaults->is_table()) {
      definition.refuse("defaults is a table, such as { stride = 1 }", "defaults");
    }
    for (const auto& [key, value] : *defaults->as_table()) {
      if (std::ranges::count(keys, key.str()) == 0) {
        definition.refuse(fmt::format(R"(nothing in the block takes "${}"; use it, or remove it)",
                                      printable(std::string(key.str()))),
                          "defaults");
      }
    }
  }
}

}  // namespace

const LayerKind* find_kind(const std::string& type) {
  const auto* found = std::ranges::find(kLayerKinds, type, &LayerKind::type);
  return found == std::end(kLayerKinds) ? nullptr : found;
}

bool is_container(const std::string& type) { return type == "block" || type == "residual"; }

NamedBlocks::NamedBlocks(const Entry& top, const std::string& source)
    : blocks_(top.has("blocks") ? top.find("blocks")->as_table() : nullptr) {
  if (!top.has("blocks")) {
    return;
  }
  const auto is_table = [](const auto& item) { return item.second.is_table(); };
  if (blocks_ == nullptr || !std::all_of(blocks_->begin(), blocks_->end(), is_table)) {
    top.refuse("blocks holds named blocks, each under its own [blocks.NAME]", "blocks");
  }
  for (const auto& [name, definition] : *blocks_) {
    check_definition(std::string(name.str()), definition, source);
  }
}

const toml::table& NamedBlocks::used_by(const Entry& entry) const {
  const std::string type = entry.text("type");
  if (const auto* found = blocks_ != nullptr ? blocks_->get_as<toml::table>(type) : nullptr) {
    std::vector<std::string> keys;
    collect_arguments(*found, keys);
    entry.allow(keys);
    return *found;
  }
  if (const std::string habit = lower_case(type); habit == "flatten" || habit == "softmax") {
    entry.refuse("linear flattens, and the loss takes the softmax; remove this layer", "type");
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

}  // namespace convoy
