// Tells what a file is, by its content.
#pragma once

#include "datasets/tree.h"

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
FileKind kind_at(const Tree& tree, const std::string& path);

inline bool is_image_file(const Tree& tree, const std::string& path) {
  return kind_at(tree, path) == FileKind::image;
}

}  // namespace convoy
