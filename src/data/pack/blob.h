// The bytes of one file, on disk or inside an archive.
#pragma once

#include <memory>

#include "base/file.h"
#include "data/image/image.h"

namespace convoy {

// Any thread may call it.
using FileListener = std::function<void(const Path&)>;

class Blob {
 public:
  Blob() = default;
  // It is opened when it is read, and `on_open`, which may be null, is told then.
  explicit Blob(const Path& path, std::shared_ptr<const FileListener> on_open = nullptr)
      : name_(path), path_(path), on_open_(std::move(on_open)) {}
  Blob(std::string name, std::shared_ptr<const File> file, std::uint64_t offset, std::uint64_t size)
      : name_(std::move(name)), file_(std::move(file)), offset_(offset), size_(size) {}

  // For messages.
  std::string name() const;
  // Empty within an archive.
  const Path& path() const { return path_; }
  // The same bytes, with their file held open.
  Blob opened() const;
  Blob part(const std::string& name, std::uint64_t offset, std::uint64_t size) const;

  std::uint64_t size() const;
  void read_at(std::uint64_t offset, std::span<std::uint8_t> bytes) const;
  Bytes head(std::size_t most) const;
  // Throws Damage if there is more than `limit`.
  Bytes read_all(std::uint64_t limit) const;

  // For a library that wants a path. A member of an archive is copied to a file in `scratch`, which
  // lasts as long as this blob.
  Path as_path(const Path& scratch);

 private:
  std::string name_;
  Path path_;
  std::shared_ptr<const FileListener> on_open_;
  std::shared_ptr<const File> file_;
  std::uint64_t offset_ = 0;
  std::uint64_t size_ = 0;
};

}  // namespace convoy
