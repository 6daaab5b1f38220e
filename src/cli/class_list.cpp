#include "cli/class_list.h"

#include "base/error.h"
#include "base/text.h"
#include "data/shard.h"
#include "pack/blob.h"

namespace convoy {

std::vector<std::string> read_class_list(const Path& path) {
  std::vector<std::string> names;
  for (const std::string& line : split(decode_text(as_text(Blob(path).head(1 << 28))), "\n")) {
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
