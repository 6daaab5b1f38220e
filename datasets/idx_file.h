// Reads one IDX file of unsigned bytes, gzipped or not.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/pack/blob.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's

namespace convoy {

class IdxFile {
 public:
  enum class Content : std::uint8_t { idx_bytes, idx_other_type, web_page, unknown };

  IdxFile(Blob blob, const Path& scratch);

  std::string name() const { return blob_.name(); }
  Content content() const { return content_; }
  const std::vector<std::uint32_t>& dims() const { return dims_; }

  // The next bytes of the array. Reading the last of them also checks that the file ends there, and
  // gzip's checksum.
  void read(std::span<std::uint8_t> bytes);

 private:
  bool try_read(std::span<std::uint8_t> bytes);
  [[noreturn]] void damaged(std::string_view fault) const;

  Blob blob_;
  std::shared_ptr<gzFile_s> file_;
  Content content_ = Content::unknown;
  std::vector<std::uint32_t> dims_;
  std::uint64_t remaining_ = 1;
};

}  // namespace convoy
