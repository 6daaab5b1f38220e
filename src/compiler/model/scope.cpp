#include "compiler/model/scope.h"

#include <algorithm>

#include "base/text.h"

namespace convoy {

bool is_reserved(const std::string& name) {
  const std::string first = name.substr(0, name.find('.'));
  return first == "optimizer" || first == "ema";
}

Scope::Scope(Scope& outer, const std::string& name, int input)
    : input(input),
      previous(input),
      outer_(&outer),
      prefix_(name.empty() ? outer.prefix_ : name + ".") {}

std::string Scope::name_for(const Entry& entry, const char* stem, std::optional<int> copy) {
  const std::string made =
      stem == nullptr ? "" : fmt::format("{}{}", stem, ++top().counts_[prefix_ + stem]);
  std::string own = entry.text("name", made);
  if (own.empty()) {
    return "";
  }
  if (const std::size_t place = own.find("{}"); place != std::string::npos) {
    own.replace(place, 2, std::to_string(copy.value_or(0)));
  } else if (entry.has("name") && copy) {
    own += fmt::format(".{}", *copy);
  }
  return claim(entry, own);
}

std::string Scope::claim(const Entry& entry, const std::string& own) {
  constexpr std::size_t kLongestName = 1000;
  std::string name = prefix_ + own;
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.';
  };
  if (own.starts_with('.') || is_reserved(name) || name.size() > kLongestName ||
      !std::ranges::all_of(own, is_plain)) {
    entry.refuse("a name has letters, digits, dots and underscores, and is not optimizer or ema",
                 "name");
  }
  if (!top().taken_.insert(name).second) {
    entry.refuse(
        fmt::format("two layers are called {}, by their own names or by default; rename one", name),
        "name");
  }
  return name;
}

int Scope::find(const Entry& entry, const std::string& name) const {
  const bool is_keyword = name == "input" || name == "previous";
  const std::map<std::string, int>& values = top().values_;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = values.find(scope->prefix_ + name); found != values.end()) {
      if (is_keyword) {
        entry.refuse(fmt::format("'{}' is also a layer's name; rename that layer", name), "from");
      }
      return found->second;
    }
  }
  if (is_keyword) {
    return name == "input" ? input : previous;
  }
  entry.refuse(
      fmt::format(
          "no earlier layer is called '{}'; give \"input\", \"previous\" or a name, which has its "
          "number if it is repeated, and its block's name before it outside that block",
          printable(name)),
      "from");
}

std::vector<int> Scope::inputs_of(const Entry& entry) const {
  std::vector<int> inputs;
  for (const std::string& name : entry.texts("from")) {
    inputs.push_back(find(entry, name));
  }
  return inputs.empty() ? std::vector{previous} : inputs;
}

}  // namespace convoy
