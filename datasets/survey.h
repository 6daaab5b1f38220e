// What kinds of file a source holds, and where.
#pragma once

#include "datasets/file_kind.h"
#include "datasets/words.h"

namespace convoy {

struct Survey {
  Survey() = default;
  // One that is `tolerant` goes past dangling links, among things that need not be the dataset's.
  Survey(const Tree& tree, const std::function<void()>& tick, bool tolerant = false);

  std::span<const std::string> files(FileKind kind) const;

  // In the order of a walk: a folder's own, and then those of each folder in it.
  std::vector<std::string> images;
  std::map<FileKind, std::vector<std::string>> by_kind;  // the other files, but for:
  std::int64_t litter = 0;                               // hidden files, and the like
  std::int64_t side_files = 0;                           // of kinds that stand beside each image
  std::int64_t ignored = 0;                              // files and folders, by --ignore
  std::set<std::string> ignored_by;                      // those patterns
  std::vector<std::string> broken_links;
  int shards = 0;
};

// The `images` that a Survey would find on disk, in memory that does not grow with their number.
void stream_images(const Tree& tree, const std::function<void(const std::string&)>& use);

// Calls use(folder, first, end) for each run of paths that lie in one folder.
template <class Use>
void for_each_folder(std::span<const std::string> paths, Use use) {
  for (std::size_t first = 0, end = 0; first < paths.size(); first = end) {
    const std::size_t length = paths[first].rfind('/') + 1;
    const std::string_view prefix = std::string_view(paths[first]).substr(0, length);
    while (end < paths.size() && paths[end].starts_with(prefix) &&
           paths[end].find('/', length) == std::string::npos) {
      ++end;
    }
    use(folder_of(paths[first]), first, end);
  }
}

}  // namespace convoy
