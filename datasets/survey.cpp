#include "datasets/survey.h"

#include <algorithm>

#include "base/text.h"
#include "data/shards/shard.h"

namespace convoy {
namespace {

bool is_shard(const Blob& blob, const std::string& name) {
  return ShardName::parse(name) &&
         as_text(blob.head(1 << 14)).find("convoy_format") != std::string_view::npos;
}

}  // namespace

Survey::Survey(const Tree& tree, const std::function<void()>& tick) {
  tree.walk("", [&](const std::string& folder, const Listing& listing) {
    std::int64_t count = 0;
    for (const std::string& name : listing.files) {
      const std::string path = below(folder, name);
      const FileKind kind = kind_at(tree, path);
      if (kind == FileKind::image) {
        ++count;
      } else if (kind == FileKind::hdf5 && is_shard(tree.blob(path), name)) {
        ++shards;
      } else {
        ++skipped;
        if (kind != FileKind::other && kind != FileKind::web_page) {
          by_kind[kind].push_back(path);
        }
      }
      tick();
    }
    skipped += listing.litter;
    for (const std::string& name : listing.broken) {
      broken_links.push_back(below(folder, name));
    }
    for (std::string above = folder; count > 0; above = folder_of(above)) {
      images[above] += count;
      if (above.empty()) {
        break;
      }
    }
  });
}

std::span<const std::string> Survey::files(FileKind kind) const {
  const auto found = by_kind.find(kind);
  return found == by_kind.end() ? std::span<const std::string>() : found->second;
}

std::int64_t Survey::images_below(const std::string& folder) const {
  const auto found = images.find(folder);
  return found == images.end() ? 0 : found->second;
}

std::vector<std::string> Survey::image_folders_in(const Tree& tree,
                                                  const std::string& folder) const {
  std::vector<std::string> names = tree.list(folder).folders;
  std::erase_if(names,
                [&](const std::string& name) { return images_below(below(folder, name)) == 0; });
  return names;
}

}  // namespace convoy
