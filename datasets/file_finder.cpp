#include "datasets/file_finder.h"

#include <algorithm>

#include "base/text.h"
#include "base/unicode.h"
#include "data/image/codec.h"

namespace convoy {
namespace {

std::string without_extension(const std::string& path) {
  return has_image_extension(path) ? path.substr(0, path.rfind('.')) : path;
}

// How many of their last parts two paths share.
std::ptrdiff_t shared_ending(const std::string& a, const std::string& b) {
  const std::vector<std::string> ours = split(a, "/");
  const std::vector<std::string> theirs = split(b, "/");
  return std::mismatch(ours.rbegin(), ours.rend(), theirs.rbegin(), theirs.rend()).first -
         ours.rbegin();
}

}  // namespace

void FileFinder::search_by_name(const std::string& encoding) {
  if (!by_stem_.empty()) {
    return;
  }
  tree_.search(folder_, [&](const std::string& folder, const Listing& listing) {
    for (const std::string& name : listing.files) {
      if (has_image_extension(name)) {
        by_stem_.emplace(without_extension(decode_name(name, encoding)), below(folder, name));
      }
    }
  });
}

std::string FileFinder::find(std::string cell) const {
  std::ranges::replace(cell, '\\', '/');
  std::string direct = (Path(folder_) / cell).lexically_normal();
  if (!cell.empty() && tree_.has_file(direct)) {
    return direct;
  }
  std::string best;
  std::ptrdiff_t most = 0;
  for (auto [at, end] = by_stem_.equal_range(without_extension(base_name(cell))); at != end; ++at) {
    const std::string& path = at->second;
    const std::ptrdiff_t shared =
        shared_ending(cell, has_image_extension(cell) ? path : without_extension(path));
    // Another folder's file of the same name is not the one that is meant.
    const bool fits = shared == std::ssize(split(cell, "/")) ||
                      shared >= std::ssize(split(path, "/")) - std::ssize(split(folder_, "/"));
    if (fits && shared >= most) {
      best = shared > most ? path : "";
      most = shared;
    }
  }
  return best;
}

}  // namespace convoy
