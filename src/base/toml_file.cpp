#include "base/toml_file.h"

#include "base/error.h"
#include "base/text.h"

namespace convoy {

std::string read_toml_text(const Path& path) {
  constexpr std::uint64_t kLargestFile = 1 << 20;
  const File file = File::open(path);
  if (!std::filesystem::is_regular_file(path) || file.size() > kLargestFile) {
    throw InputError("{} is not a file of at most 1 MiB; give a TOML file", path.string());
  }
  std::string text(file.size(), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(text)));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw InputError("{} is UTF-16; save it as UTF-8", path.string());
  }
  return as_utf8(text);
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
