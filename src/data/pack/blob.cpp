#include "data/pack/blob.h"

#include "base/error.h"
#include "base/text.h"

namespace convoy {

std::string Blob::name() const { return printable(name_); }

Blob Blob::opened() const {
  Blob open = *this;
  if (!file_) {
    if (on_open_) {
      (*on_open_)(path_);
    }
    open.file_ = std::make_shared<File>(File::open(path_));
    open.size_ = open.file_->size();
  }
  return open;
}

Blob Blob::part(const std::string& name, std::uint64_t offset, std::uint64_t size) const {
  return {name_ + "/" + name, opened().file_, offset_ + offset, size};
}

std::uint64_t Blob::size() const { return file_ ? size_ : opened().size_; }

void Blob::read_at(std::uint64_t offset, std::span<std::uint8_t> bytes) const {
  if (!file_) {
    opened().read_at(offset, bytes);
  } else if (offset > size_ || bytes.size() > size_ - offset) {
    throw InputError("{} is cut short; download or copy it again", name());
  } else {
    file_->read_at(offset_ + offset, std::as_writable_bytes(bytes));
  }
}

Bytes Blob::head(std::size_t most) const {
  const Blob open = opened();
  Bytes bytes(std::min<std::uint64_t>(open.size_, most));
  open.read_at(0, bytes);
  return bytes;
}

Bytes Blob::read_all(std::uint64_t limit) const {
  const Blob open = opened();
  if (open.size_ > limit) {
    throw Damage("it has {}, and the limit is {}", human_bytes(open.size_), human_bytes(limit));
  }
  return open.head(limit);
}

Path Blob::as_path(const Path& scratch) {
  if (!path_.empty()) {
    return path_;
  }
  const auto copy = std::make_shared<File>(File::scratch(scratch));
  Bytes block;
  for (std::uint64_t at = 0; at < size_; at += block.size()) {
    block.resize(std::min<std::uint64_t>(size_ - at, 4 << 20));
    read_at(at, block);
    copy->write(as_text(block));
  }
  file_ = copy;
  offset_ = 0;
  return path_ = copy->handle();
}

}  // namespace convoy
