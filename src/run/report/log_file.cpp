#include "run/report/log_file.h"

namespace convoy {

std::string cut_back(File& file, const std::function<bool(std::string_view)>& stands) {
  const std::string whole = read_text_if_any(file.path());
  std::string_view text = whole;
  std::string_view last;
  while (!text.empty()) {
    last = text.substr(text.substr(0, text.size() - 1).rfind('\n') + 1);
    if (last.ends_with('\n') && stands(last)) {
      break;
    }
    text.remove_suffix(last.size());
  }
  if (text.size() < whole.size()) {
    file.truncate(text.size());
  }
  return std::string(text.empty() ? text : last);
}

}  // namespace convoy
