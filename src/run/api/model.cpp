#include "run/api/model.h"

#include "base/error.h"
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
  const std::string name = ModelSpec::named(spec.name).name;
  return fmt::format("# {}\n{}", name, model_text(name));
}

}  // namespace convoy
