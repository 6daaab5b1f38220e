#include "base/spill.h"

#include <algorithm>

namespace convoy {

void Spill::append(std::span<const std::byte> bytes) {
  constexpr std::size_t kMostHeld = std::size_t{4} << 20;
  if (held_.size() + bytes.size() > kMostHeld) {
    File& file =
        file_ ? *file_ : file_.emplace(File::scratch(std::filesystem::temp_directory_path()));
    file.write(held_);
    written_ += held_.size();
    held_.clear();
  }
  held_.insert(held_.end(), bytes.begin(), bytes.end());
}

void Spill::append_text(std::string_view text) {
  const auto size = static_cast<std::uint32_t>(text.size());
  append(std::as_bytes(std::span(&size, 1)));
  append(std::as_bytes(std::span(text)));
}

void Spill::read(std::uint64_t& offset, std::span<std::byte> bytes) const {
  if (file_ && offset < written_) {
    file_->read_at(offset, bytes);
  } else {
    std::copy_n(held_.data() + (offset - written_), bytes.size(), bytes.begin());
  }
  offset += bytes.size();
}

std::string Spill::read_text(std::uint64_t& offset) const {
  std::uint32_t size = 0;
  read(offset, std::as_writable_bytes(std::span(&size, 1)));
  std::string text(size, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace convoy
