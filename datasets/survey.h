// What kinds of file a source holds, by their content.
#pragma once

#include "datasets/tree.h"
#include "pack/source.h"

namespace convoy {

enum class FileKind : std::uint8_t {
  other,
  image,
  idx,
  cifar,
  archive,
  msgpack,
  hdf5,
  npy,
  npz,
  table,
  web_page
};

FileKind kind_of(const std::string& name, const Blob& blob);
// Without reading it, where its name is enough.
bool is_image_file(const Tree& tree, const std::string& path);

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

// The split that a path's last telling word names: train_set, t10k-images, Validation/a.tar.
std::optional<SplitName> split_in(const std::string& path);
// Lower case, and cut at anything but a letter or digit.
std::vector<std::string> words_of(const std::string& path);

}  // namespace convoy
