#include "run/setup/class_list.h"

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/pack/blob.h"
#include "data/shards/shard.h"

namespace convoy {

std::vector<std::string> read_class_list(const Path& path, const std::string& encoding) {
  std::vector<std::string> names;
  const std::string text = decode_text(as_text(Blob(path).head(1 << 28)), path, encoding);
  for (const std::string& line : split(text, "\n")) {
    if (!trimmed(line).empty()) {
      names.emplace_back(trimmed(line));
    }
  }
  if (names.empty() || std::ssize(names) > kMostClasses) {
    throw InputError("{} must name from 1 to {} classes, one a line", path.string(), kMostClasses);
  }
  return names;
}

}  // namespace convoy
