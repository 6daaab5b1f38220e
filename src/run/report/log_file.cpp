#include "run/report/log_file.h"

namespace convoy {

LastLine find_last_line(const Path& path, const std::function<bool(std::string_view)>& suits) {
  constexpr std::uint64_t kBlockBytes = 1 << 20;
  const File reader = File::open(path);
  std::uint64_t start = reader.size();
  std::string tail;  // from `start` on, without the lines that were passed over
  std::string last;
  while (last.empty() && start + tail.size() > 0) {
    const std::size_t end_before = std::string_view(tail).substr(0, tail.size() - 1).rfind('\n');
    if (end_before == std::string::npos && start > 0) {
      const std::uint64_t more = std::min(start, std::max<std::uint64_t>(kBlockBytes, tail.size()));
      tail.insert(0, more, '\0');
      reader.read_at(start -= more, std::as_writable_bytes(std::span(tail).first(more)));
    } else if (const auto line = std::string_view(tail).substr(end_before + 1);
               line.ends_with('\n') && suits(line)) {
      last = line;
    } else {
      tail.resize(end_before + 1);
    }
  }
  return {last, start + tail.size()};
}

std::string cut_back(File& file, const std::function<bool(std::string_view)>& stands) {
  const auto [last, end] = find_last_line(file.path(), stands);
  if (end < file.size()) {
    file.truncate(end);
  }
  return last;
}

}  // namespace convoy
