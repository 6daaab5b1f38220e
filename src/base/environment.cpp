#include "base/environment.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

namespace convoy {

Environment Environment::of_process() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t equals = text.find('='); equals != std::string_view::npos) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return Environment(std::move(variables));
}

std::optional<std::string> Environment::get(std::string_view name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int> Environment::integer(std::string_view name) const {
  const std::optional<std::string> text = get(name);
  const std::optional<int> value = text ? parse_number<int>(*text) : std::nullopt;
  if (text && !value) {
    throw InputError("the variable {} is '{}', which is not a whole number; correct or unset it",
                     name, *text);
  }
  return value;
}

}  // namespace convoy
