// Folders and files, on disk or in an archive. Paths are relative, and the top is "".
#pragma once

#include <map>

#include "datasets/archive.h"

namespace convoy {

// `unpack` leaves this file in a val folder that is the test split.
inline constexpr const char* kTestMark = ".convoy-test-split";

// Sorted as Python sorts, so that the order is torchvision's.
struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> folders;
  int litter = 0;                       // hidden files, __MACOSX and the like
  std::vector<std::string> ignored_by;  // the pattern, for each that was
  std::vector<std::string> broken;      // links that lead round in a circle, pipes and the like
  // Links that lead nowhere. One that is named as an image is among the files: a bad sample.
  std::vector<std::string> dangling;
};

class Tree {
 public:
  explicit Tree(Path folder, std::shared_ptr<const FileListener> on_open = nullptr)
      : name_(folder), root_(std::move(folder)), on_open_(std::move(on_open)) {}
  Tree(std::string name, std::vector<Member> members);

  // From now on what matches one of these is not listed.
  void ignore(std::vector<std::string> patterns) { ignored_ = std::move(patterns); }

  // For messages.
  std::string name(const std::string& path = "") const;
  Listing list(const std::string& folder) const;
  using Visit = std::function<void(const std::string& folder, const Listing&)>;
  // Visits the folder and all below it. A dangling link is an error, since it may stand for a
  // split or a class.
  void walk(const std::string& folder, const Visit& visit) const;
  // Likewise past dangling links, among things that need not belong to the dataset.
  void search(const std::string& folder, const Visit& visit) const;
  // Every file on disk, in the order of a walk, in memory that does not grow with their number.
  void stream(const std::string& folder, const std::function<void(const std::string&)>& use) const;

  bool has_file(const std::string& path) const;
  Blob blob(const std::string& path) const;

 private:
  void add_entry(const std::filesystem::directory_entry& entry, const std::string& folder,
                 Listing& listing) const;
  void require_shallow(const std::string& folder) const;
  Listing list_on_disk(const std::string& folder) const;

  std::string name_;
  Path root_;  // empty for an archive
  std::shared_ptr<const FileListener> on_open_;
  std::map<std::string, Blob> members_;
  std::vector<std::string> ignored_;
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

// Patterns are as in a shell. One with a slash is for the whole path, and any other for its last
// part.
bool matches_any(std::span<const std::string> patterns, const std::string& path);
// One that matches this path.
std::string pattern_for(const std::string& path);

}  // namespace convoy
