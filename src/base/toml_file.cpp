#include "base/toml_file.h"

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace convoy {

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
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw InputError("{}, line {}: {}; correct the TOML (text needs quotes)", source,
                     error.source().begin.line, error.description());
  }
}

}  // namespace convoy
