// The process's environment variables as a value, so that decisions based on them can be tested.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

namespace convoy {

class Environment {
 public:
  using Variables = std::map<std::string, std::string, std::less<>>;

  explicit Environment(Variables variables = {}) : variables_(std::move(variables)) {}
  static Environment of_process();

  std::optional<std::string> get(std::string_view name) const;
  // Empty if it is not set.
  std::string text(std::string_view name) const { return get(name).value_or(""); }
  bool has(std::string_view name) const { return variables_.contains(name); }
  // Throws if the variable is set to anything but a whole number.
  std::optional<int> integer(std::string_view name) const;

 private:
  Variables variables_;
};

}  // namespace convoy
