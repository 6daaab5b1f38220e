#include "run/spec/expansion.h"

#include <algorithm>
#include <cctype>

#include "base/storage.h"

namespace convoy {
namespace {

std::string value_of(const std::string& name, const Setting& setting,
                     const Environment& environment) {
  std::string value = environment.text(name);
  if (value.empty()) {
    throw InputError("{} is '{}', and the variable {} is not set; set it, or write the path out",
                     setting.where, setting.text, name);
  }
  return value;
}

std::string with_variables(std::string_view rest, const Setting& setting,
                           const Environment& environment) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string path;
  for (std::size_t at = 0; (at = rest.find('$')) != std::string_view::npos;) {
    path += rest.substr(0, at);
    rest.remove_prefix(at + 1);
    const std::size_t braces = rest.starts_with('{') ? 1 : 0;
    const std::string_view after = rest.substr(braces);
    const std::string name(after.begin(), std::ranges::find_if_not(after, is_letter));
    if (braces == 1 && (name.empty() || !after.substr(name.size()).starts_with('}'))) {
      throw InputError("{} is '{}'; write a variable as $NAME or ${{NAME}}", setting.where,
                       setting.text);
    }
    path += name.empty() ? "$" : value_of(name, setting, environment);
    rest.remove_prefix(name.size() + 2 * braces);
  }
  return path += rest;
}

}  // namespace

std::string expand_path(const Setting& setting, const Environment& environment) {
  std::string_view rest = setting.text;
  const bool has_variables =
      setting.origin != Origin::command_line && rest.find('$') != std::string_view::npos;
  if ((!rest.starts_with('~') && !has_variables) || path_exists(setting.text)) {
    return setting.text;
  }
  std::string home;
  if (rest == "~" || rest.starts_with("~/")) {
    home = value_of("HOME", setting, environment);
    rest.remove_prefix(1);
  } else if (rest.starts_with('~')) {
    throw InputError("{} is '{}'; write that home folder out, or put ./ before the name",
                     setting.where, setting.text);
  }
  return home + (has_variables ? with_variables(rest, setting, environment) : std::string(rest));
}

}  // namespace convoy
