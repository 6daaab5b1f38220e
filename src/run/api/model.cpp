#include "run/api/model.h"

#include "base/error.h"
#include "base/safetensors.h"
#include "base/text.h"
#include "compiler/model/zoo.h"

namespace convoy {

std::string model(const BuiltInModelSpec& spec) {
  if (spec.name.empty()) {
    return join(model_names(), "\n") + "\n";
  }
  if (is_model_file(spec.name)) {
    throw InputError("{0} is a model file already; `convoy plan --model {0}` checks it",
                     printable(spec.name));
  }
  if (lower_case(spec.name).ends_with(".safetensors")) {
    const Metadata metadata = read_metadata(spec.name);
    if (!metadata.contains("model_toml")) {
      throw InputError("{} holds no model file; give a built-in model's name",
                       printable(spec.name));
    }
    return metadata.at("model_toml");
  }
  const std::string name = ModelSpec::named(spec.name).name;
  return fmt::format("# {}\n{}", name, model_text(name));
}

}  // namespace convoy
