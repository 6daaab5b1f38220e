// Folders and files, on disk or in an archive. Paths are relative, and the top is "".
#pragma once

#include <map>

#include "datasets/archive.h"

namespace convoy {

// Sorted as Python sorts, so that the order is torchvision's.
struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> folders;
  int litter = 0;                   // hidden files, __MACOSX and the like
  std::vector<std::string> broken;  // links that lead nowhere, or round in a circle
};

class Tree {
 public:
  explicit Tree(Path folder) : name_(folder), root_(std::move(folder)) {}
  Tree(std::string name, std::vector<Member> members);

  // For messages.
  std::string name(const std::string& path = "") const;
  Listing list(const std::string& folder) const;
  // Calls visit(folder, listing) for the folder and all below it.
  void walk(const std::string& folder,
            const std::function<void(const std::string&, const Listing&)>& visit) const;
  bool has_file(const std::string& path) const;
  Blob blob(const std::string& path) const;

 private:
  Listing list_on_disk(const std::string& folder) const;

  std::string name_;
  Path root_;  // empty for an archive
  std::map<std::string, Blob> members_;
};

inline std::string below(const std::string& folder, const std::string& name) {
  return folder.empty() ? name : folder + "/" + name;
}
inline std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }
inline std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, slash);
}
bool is_litter(const std::string& name);

}  // namespace convoy
