#include "run/hub/names.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "run/hub/hub.h"

namespace convoy {
namespace {

constexpr std::size_t kLongestName = 128;
constexpr std::string_view kHubPrefix = "hf-hub:";  // as timm spells it

bool is_among(const std::string& word, std::string_view words) {
  return std::ranges::count(split(words, " "), lower_case(word)) > 0;
}

// A link that leads nowhere counts.
bool is_there(const Path& path) {
  std::error_code ignored;
  return path_exists(path) || std::filesystem::is_symlink(path, ignored);
}

bool is_meant_as_path(const HubName& name, const Path& beside) {
  const std::string extension = Path(name.model).extension();
  const auto is_here = [&](const Path& path) { return is_there(path) || is_there(beside / path); };
  // A checkout of timm has a folder of that name.
  return is_here(name.id()) || (name.owner != "timm" && is_here(name.owner)) ||
         extension.starts_with(".safet") ||
         is_among(extension, ".pth .pt .ckpt .bin .tar .gz .zip .pkl .npz .h5 .onnx .json .toml") ||
         is_among(name.owner, "run runs out output outputs checkpoints weights models data");
}

}  // namespace

bool is_plain_name(std::string_view text) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !text.empty() && text.size() <= kLongestName && is_letter(text.front()) &&
         is_letter(text.back()) && text.find("..") == std::string_view::npos &&
         text.find("--") == std::string_view::npos &&
         std::ranges::all_of(text, [&](char c) { return is_letter(c) || c == '.' || c == '-'; });
}

bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::optional<HubName> HubName::parse(const std::string& text, const Path& beside) {
  const bool insists = text.starts_with(kHubPrefix);
  const std::string id = text.substr(insists ? kHubPrefix.size() : 0);
  const std::size_t slash = id.find('/');
  if (slash == std::string::npos) {
    return std::nullopt;
  }
  HubName name{id.substr(0, slash), id.substr(slash + 1), text};
  if (!is_plain_name(name.owner) || !is_plain_name(name.model) ||
      (insists ? is_there(text) : is_meant_as_path(name, beside))) {
    return std::nullopt;
  }
  return name;
}

}  // namespace convoy
