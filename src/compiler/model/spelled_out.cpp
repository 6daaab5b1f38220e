#include "compiler/model/spelled_out.h"

#include <sstream>

#include "compiler/graph/parameters.h"

namespace convoy {
namespace {

toml::table describe(const Parameter& tensor) {
  return toml::table{{"name", tensor.name},
                     {"shape", toml_list(tensor.dims)},
                     {"aliases", toml_list(tensor.aliases)},
                     {"values", toml_list(tensor.values)},
                     {"trains", !tensor.frozen && tensor.role != Role::statistic},
                     {"statistic", tensor.role == Role::statistic}};
}

}  // namespace

std::string spelled_out(const Graph& network) {
  toml::array tensors;
  std::map<std::string, std::string> names;  // by use
  for (const Parameter& tensor : tensors_of(network)) {
    tensors.push_back(describe(tensor));
    for (const std::string& use : tensor.uses) {
      names[use] = tensor.name;
    }
  }
  toml::array layers;
  for (const Node& node : network.nodes()) {
    toml::table layer = node.op ? node.op->describe() : toml::table{{"type", "input"}};
    layer.insert("name", node.name);
    layer.insert("from", toml_list(node.inputs));
    layer.insert("shape", toml::array{node.shape.c, node.shape.h, node.shape.w});
    toml::table own;
    for (const Parameter& parameter : network.parameters(node)) {
      own.insert(parameter.name.empty() ? "weight" : parameter.name.substr(1),
                 names.at(node.name + parameter.name));
    }
    layer.insert("tensors", std::move(own));
    layers.push_back(std::move(layer));
  }
  std::ostringstream text;
  text << toml::toml_formatter(
      toml::table{{"layers", std::move(layers)}, {"tensors", std::move(tensors)}},
      toml::format_flags::none);
  return text.str();
}

}  // namespace convoy
