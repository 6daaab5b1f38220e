// What kinds of file a source holds, and where.
#pragma once

#include "datasets/file_kind.h"
#include "datasets/words.h"

namespace convoy {

struct Survey {
  Survey(const Tree& tree, const std::function<void()>& tick);

  std::span<const std::string> files(FileKind kind) const;
  std::int64_t images_below(const std::string& folder) const;
  // Those that have images in or below them.
  std::vector<std::string> image_folders_in(const Tree& tree, const std::string& folder) const;

  std::map<FileKind, std::vector<std::string>> by_kind;  // images and others are only counted
  std::map<std::string, std::int64_t> images;            // by folder, with those below
  std::int64_t skipped = 0;                              // litter, and files of no known kind
  std::vector<std::string> broken_links;
  int shards = 0;
};

}  // namespace convoy
