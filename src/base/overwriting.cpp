#include "base/overwriting.h"

#include <algorithm>

#include "base/privacy.h"

namespace convoy {
namespace {

// Null if there is none.
const char* objection_to(const Path& path, std::span<const Path> inputs,
                         const IsEarlierOutput& is_earlier_output) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_status status = fs::status(path);
  if (!fs::is_regular_file(status)) {
    return fs::is_directory(status) ? "is a folder" : "is no plain file";
  }
  if (std::ranges::any_of(
          inputs, [&](const Path& input) { return fs::equivalent(path, input, ignored); })) {
    return "is an input of this command";
  }
  if (!is_own(path)) {
    return "belongs to another user";
  }
  if ((status.permissions() & fs::perms::owner_write) == fs::perms::none) {
    return "is write-protected";
  }
  return fs::file_size(path) == 0 || is_earlier_output(path)
             ? nullptr
             : "is not an earlier output of this kind";
}

}  // namespace

Path claim_for_writing(const Path& path, std::span<const Path> inputs,
                       const IsEarlierOutput& is_earlier_output, std::string_view remedy) {
  require_live_link(path);
  if (!path_exists(path)) {
    return path;
  }
  std::error_code no_name;  // as for /dev/stdout
  const Path target = std::filesystem::canonical(path, no_name);
  if (const char* objection =
          no_name ? "is no plain file" : objection_to(target, inputs, is_earlier_output)) {
    throw InputError("{} {}, and is not overwritten; {}", path.string(), objection, remedy);
  }
  return std::filesystem::is_symlink(path) ? target : path;
}

IsEarlierOutput starting_with(std::string_view start) {
  return [start = std::string(start)](const Path& path) {
    const File file = File::open(path);
    std::string text(std::min<std::uint64_t>(file.size(), start.size()), '\0');
    file.read_at(0, std::as_writable_bytes(std::span(text)));
    return start.starts_with(text);
  };
}

}  // namespace convoy
