#include "run/spec/config_file.h"

#include <sstream>

#include "base/error.h"
#include "base/text.h"
#include "base/toml_file.h"
#include "base/unicode.h"

namespace convoy {
namespace {

// TOML holds only Unicode, and a path is bytes. Those of a path that is not UTF-8 are written as
// the private characters U+EF80 to U+EFFF.
constexpr char32_t kFirstByte = 0xef00;

std::string with_bytes_escaped(const std::string& text) {
  std::u32string letters;
  for (const unsigned char byte : text) {
    letters += static_cast<char32_t>(byte < 0x80 ? byte : kFirstByte + byte);
  }
  return from_utf32(letters);
}

std::string with_bytes_restored(std::string text) {
  for (std::size_t at = 0; at + 2 < text.size(); ++at) {
    if (text[at] == '\xee' && (text[at + 1] == '\xbe' || text[at + 1] == '\xbf')) {
      text.replace(at, 3, 1, static_cast<char>((text[at + 1] & 3) << 6 | (text[at + 2] & 0x3f)));
    }
  }
  return text;
}

std::string scalar_text(const toml::node& node, const std::string& where) {
  if (const auto* text = node.as_string()) {
    return with_bytes_restored(text->get());
  }
  if (const auto* integer = node.as_integer()) {
    return std::to_string(integer->get());
  }
  if (const auto* number = node.as_floating_point()) {
    return fmt::format("{}", number->get());
  }
  if (const auto* flag = node.as_boolean()) {
    return flag->get() ? "true" : "false";
  }
  throw InputError("{} is not a plain value; write options as `key = value`, outside any [table]",
                   where);
}

std::string value_text(const toml::node& node, const std::string& where) {
  const toml::array* array = node.as_array();
  if (array == nullptr) {
    return scalar_text(node, where);
  }
  std::vector<std::string> elements;
  for (const toml::node& element : *array) {
    elements.push_back(scalar_text(element, where));
  }
  return join(elements, ",");
}

}  // namespace

std::vector<ConfigEntry> read_config_file(const Path& path) {
  std::vector<ConfigEntry> entries;
  for (const auto& [key, node] : parse_toml(read_toml_text(path), path)) {
    const std::string where =
        fmt::format("{} in {}, line {}", key.str(), path.string(), key.source().begin.line);
    entries.push_back({std::string(key.str()), value_text(node, where), where});
  }
  return entries;
}

std::string toml_quoted(const std::string& text) {
  std::ostringstream out;
  const bool survives = is_utf8(text) && with_bytes_restored(text) == text;
  out << toml::toml_formatter(toml::value(survives ? text : with_bytes_escaped(text)),
                              toml::format_flags::allow_unicode_strings);
  return out.str();
}

}  // namespace convoy
