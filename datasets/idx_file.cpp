#include "datasets/idx_file.h"

#include <zlib.h>

#include <array>

#include "base/error.h"

namespace convoy {

IdxFile::IdxFile(Blob blob, const Path& scratch) : blob_(std::move(blob)) {
  blob_.opened();  // for its error message
  file_.reset(gzopen(blob_.as_path(scratch).c_str(), "rbe"), gzclose);
  std::array<std::uint8_t, 4> word{};
  if (!try_read(word)) {
    return;
  }
  const auto [zero, also_zero, type, rank] = word;
  if (zero != 0 || also_zero != 0 || type < 0x08 || type > 0x0e || rank < 1 || rank > 4) {
    content_ = zero == '<' ? Content::web_page : Content::unknown;
    return;
  }
  for (int i = 0; i < rank; ++i) {
    if (!try_read(word)) {
      return;
    }
    dims_.push_back(std::uint32_t{word[0]} << 24 | word[1] << 16 | word[2] << 8 | word[3]);
    remaining_ *= dims_.back();
  }
  content_ = type == 0x08 ? Content::idx_bytes : Content::idx_other_type;
}

bool IdxFile::try_read(std::span<std::uint8_t> bytes) {
  return gzfread(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size();
}

void IdxFile::read(std::span<std::uint8_t> bytes) {
  const bool complete = try_read(bytes);
  remaining_ -= bytes.size();
  if (complete && remaining_ == 0 && gzgetc(file_.get()) >= 0) {
    damaged("it is longer than its header says");
  }
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code != Z_OK && code != Z_BUF_ERROR) {
    damaged("its compressed data is corrupt");
  }
  if (!complete || code == Z_BUF_ERROR) {
    damaged("it is cut short");
  }
}

void IdxFile::damaged(std::string_view fault) const {
  throw InputError("{} is damaged: {}; download it again", name(), fault);
}

}  // namespace convoy
