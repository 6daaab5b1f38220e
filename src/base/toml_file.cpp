#include "base/toml_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace convoy {
namespace {

// Where the string or comment that starts at `at` has its last character.
std::size_t end_of_text(std::string_view text, std::size_t at) {
  if (text[at] == '#') {
    return std::min(text.find('\n', at), text.size()) - 1;
  }
  const char quote = text[at];
  const std::string fence(text.substr(at, 3) == std::string(3, quote) ? 3 : 1, quote);
  for (at += fence.size(); at < text.size() && !text.substr(at).starts_with(fence); ++at) {
    at += quote == '"' && text[at] == '\\' ? 1 : 0;
  }
  return fence.size() == 1 ? at : std::min(text.find_first_not_of(quote, at), text.size()) - 1;
}

// toml++ limits brackets alone, and runs out of stack on a key with enough dots.
void require_shallow(std::string_view text, const std::string& source) {
  std::vector<int> open = {0};  // the depths of the brackets that are
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '#' || letter == '"' || letter == '\'') {
      at = end_of_text(text, at);
    } else if (letter == '.') {
      ++depth;
    } else if (letter == '[' || letter == '{') {
      open.push_back(++depth);
    } else if ((letter == ']' || letter == '}') && open.size() > 1) {
      open.pop_back();
    } else if (letter == ',' || letter == '\n') {
      depth = open.back();
    }
    if (depth > kDeepestToml) {
      throw InputError("{}, line {}: keys and brackets nest more than {} deep; flatten them",
                       source, std::ranges::count(text.substr(0, at), '\n') + 1, kDeepestToml);
    }
  }
}

}  // namespace

std::string read_toml_text(const Path& path) {
  constexpr std::uint64_t kLargestFile = 1 << 20;
  const File file = File::open(path);
  if (!std::filesystem::is_regular_file(path) || file.size() > kLargestFile) {
    throw InputError("{} is not a file of at most 1 MiB; give a TOML file", path.string());
  }
  try {
    return decode_text(as_text(read_file(path)), path);
  } catch (const EncodingError&) {
    throw InputError(
        "{} is not UTF-8, as TOML must be; save it as UTF-8 (--encoding is for tables and lists "
        "alone)",
        path.string());
  }
}

toml::table parse_toml(const std::string& text, const std::string& source) {
  require_shallow(text, source);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw InputError(
        "{}, line {}: {}; correct the TOML (text needs quotes, true and false are lower case, "
        "items need commas, and {{ }} stays on one line)",
        source, error.source().begin.line, error.description());
  }
}

}  // namespace convoy
