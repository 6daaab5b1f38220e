#include "compiler/model/zoo.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/toml_file.h"
#include "compiler/graph/parameters.h"
#include "compiler/model/description.h"
#include "compiler/model/families.h"

namespace convoy {
namespace {

Zoo whole_zoo() {
  Zoo zoo;
  for (const auto add : {add_plain_networks, add_resnets, add_mobile_networks, add_convnexts}) {
    add(zoo);
  }
  return zoo;
}

}  // namespace

bool is_model_file(const std::string& name) { return lower_case(name).ends_with(".toml"); }

ModelSpec ModelSpec::named(const std::string& name) {
  if (is_model_file(name)) {
    return {name, read_toml_text(name)};
  }
  if (name == "resnext50") {
    return {"resnext50_32x4d"};
  }
  return {name == "wide-resnet50" || name == "wide_resnet50" ? "wide_resnet50_2" : name};
}

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  for (const BuiltIn& model : whole_zoo()) {
    names.push_back(model.name);
  }
  return names;
}

std::string model_text(const std::string& name) {
  const Zoo zoo = whole_zoo();
  const auto found = std::ranges::find(zoo, name, &BuiltIn::name);
  if (found == zoo.end()) {
    throw InputError("unknown model '{}'; choose one of {}, or a .toml file", printable(name),
                     join(model_names(), ", "));
  }
  return found->text();
}

Graph build_model(const std::string& name, Shape image, int classes) {
  return build_network({name}, image, classes);
}

Graph build_network(const ModelSpec& spec, Shape image, int classes) {
  const bool is_file = is_model_file(spec.name);
  const std::string text = is_file ? spec.description : model_text(spec.name);
  Graph graph =
      read_description({text, spec.name, is_file, spec.dropout, spec.drop_path}, image, classes);
  for (const std::string& stage : spec.frozen) {
    if (stage != "none") {
      graph.freeze_through(stage);
      if (!has_something_to_train(graph)) {
        throw InputError(
            "--freeze {} leaves nothing to train, since {} freezes the rest; freeze less",
            printable(stage), graph.name());
      }
    }
  }
  return graph;
}

}  // namespace convoy
