// Finds the image that a table's cell means.
#pragma once

#include <unordered_map>

#include "datasets/tree.h"

namespace convoy {

class FileFinder {
 public:
  // Looks in and below `folder`.
  FileFinder(const Tree& tree, std::string folder) : tree_(tree), folder_(std::move(folder)) {}

  // From now on a cell may also be a path on another computer, or a name without folder or
  // extension. `encoding` is that of file names that are not UTF-8.
  void search_by_name(const std::string& encoding);
  // Its path in the tree; empty if there is none, or more than one.
  std::string find(std::string cell) const;

 private:
  const Tree& tree_;
  std::string folder_;
  std::unordered_multimap<std::string, std::string> by_stem_;
};

}  // namespace convoy
