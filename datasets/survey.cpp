#include "datasets/survey.h"

#include <algorithm>

#include "base/spill.h"
#include "base/text.h"
#include "data/shards/manifest.h"

namespace convoy {
namespace {

bool is_shard(const Blob& blob, const std::string& name) {
  return ShardName::parse(name) &&
         as_text(blob.head(1 << 14)).find("convoy_format") != std::string_view::npos;
}

bool holds_labels(const std::string& array) {
  return has_word(base_name(array), {"y", "label", "labels", "target", "targets"});
}

// Then they are not the arrays of a whole dataset, which come with labels.
bool are_an_image_each(std::size_t arrays, bool with_labels, std::size_t images) {
  constexpr std::size_t kFewArrays = 3;
  return arrays > std::max(images, kFewArrays) && !with_labels;
}

}  // namespace

Survey::Survey(const Tree& tree, const std::function<void()>& tick, bool tolerant) {
  const auto visit = [&](const std::string& folder, const Listing& listing) {
    for (const std::string& name : listing.files) {
      std::string path = below(folder, name);
      const FileKind kind = kind_at(tree, path);
      if (kind == FileKind::image) {
        images.push_back(std::move(path));
      } else if (name == kManifestFile ||
                 (kind == FileKind::hdf5 && is_shard(tree.blob(path), name))) {
        ++shards;
      } else if (kind == FileKind::side_file) {
        ++side_files;
      } else {
        by_kind[kind].push_back(std::move(path));
      }
      tick();
    }
    litter += listing.litter;
    ignored += std::ssize(listing.ignored_by);
    ignored_by.insert(listing.ignored_by.begin(), listing.ignored_by.end());
    for (const std::string& name : listing.broken) {
      broken_links.push_back(below(folder, name));
    }
  };
  tolerant ? tree.search("", visit) : tree.walk("", visit);
  if (const std::span arrays = files(FileKind::npy);
      are_an_image_each(arrays.size(), std::ranges::any_of(arrays, holds_labels), images.size())) {
    std::ranges::move(std::exchange(images, std::exchange(by_kind[FileKind::npy], {})),
                      std::back_inserter(by_kind[FileKind::other]));
  }
}

void stream_images(const Tree& tree, const std::function<void(const std::string&)>& use) {
  struct Found {
    Spill paths;
    std::size_t count = 0;
  } images, arrays;
  bool with_labels = false;
  tree.stream("", [&](const std::string& path) {
    if (const FileKind kind = kind_at(tree, path);
        kind == FileKind::image || kind == FileKind::npy) {
      Found& own = kind == FileKind::image ? images : arrays;
      own.paths.append_text(path);
      ++own.count;
      with_labels = with_labels || (kind == FileKind::npy && holds_labels(path));
    }
    count_progress();
  });
  const Spill& paths =
      (are_an_image_each(arrays.count, with_labels, images.count) ? arrays : images).paths;
  for (std::uint64_t offset = 0; offset < paths.size();) {
    use(paths.read_text(offset));
  }
}

std::span<const std::string> Survey::files(FileKind kind) const {
  const auto found = by_kind.find(kind);
  return found == by_kind.end() ? std::span<const std::string>() : found->second;
}

}  // namespace convoy
