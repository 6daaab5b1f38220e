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
  web_page,
  side_file,
  // These five are known, but not read.
  foreign_image,
  parquet,
  tfrecord,
  matlab,
  spreadsheet,
  table
};

FileKind kind_of(const std::string& name, const Blob& blob);

// Without reading it, where its name is enough.
FileKind kind_at(const Tree& tree, const std::string& path);

// "a MATLAB file"; empty for a kind that is read, or not known.
const char* describe_foreign(FileKind kind);

bool is_named_as_array(std::string_view name);
// Of an image or an array, or of a picture that may have been converted to one.
bool has_picture_extension(std::string_view name);
std::string_view without_picture_extension(std::string_view name);
// Likewise, and without its folders.
std::string_view stem_of(std::string_view path);

}  // namespace convoy
