// Bytes that stay in memory while they are few, and otherwise in a nameless file under $TMPDIR.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace convoy {

class Spill {
 public:
  void append(std::span<const std::byte> bytes);
  // Text that read_text() gives back.
  void append_text(std::string_view text);

  std::uint64_t size() const { return written_ + held_.size(); }
  // These move `offset` past what they read, which must have been appended in one piece.
  void read(std::uint64_t& offset, std::span<std::byte> bytes) const;
  std::string read_text(std::uint64_t& offset) const;

 private:
  std::optional<File> file_;
  std::uint64_t written_ = 0;
  std::vector<std::byte> held_;
};

}  // namespace convoy
