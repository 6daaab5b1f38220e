#include "datasets/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "base/utf8_locale.h"
#include "datasets/tree.h"

namespace convoy {
namespace {

// Blank images shrink a thousandfold, but no dataset as a whole does.
constexpr std::uint64_t kMostExpansion = 1000;
constexpr std::uint64_t kAlwaysAllowed = std::uint64_t{1} << 30;

std::string member_path(const char* name, const std::string& encoding) {
  std::vector<std::string> parts = split(decode_name(name != nullptr ? name : "", encoding), "/\\");
  std::erase(parts, ".");
  return join(parts, "/");
}

class ArchiveReader {
 public:
  ArchiveReader(const Blob& blob, const ImportOptions& options)
      : blob_(blob.opened()), options_(options) {
    archive* reader = reader_.get();
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
          archive_read_support_filter_xz, archive_read_support_filter_zstd,
          archive_read_support_format_tar, archive_read_support_format_zip_seekable}) {
      support(reader);
    }
    archive_read_set_callback_data(reader, this);
    archive_read_set_read_callback(reader, read_block);
    archive_read_set_seek_callback(reader, seek);
    check(archive_read_open1(reader));
  }

  std::vector<Member> members() {
    std::vector<Member> found;
    std::multimap<std::string, std::string> links;  // from the target
    archive_entry* entry = nullptr;
    while (check(archive_read_next_header(reader_.get(), &entry)) != ARCHIVE_EOF) {
      std::string path = member_path(archive_entry_pathname(entry), options_.encoding);
      if (const char* target = archive_entry_hardlink(entry)) {
        links.emplace(member_path(target, options_.encoding), path);
      } else if (const char* relative = archive_entry_symlink(entry)) {
        links.emplace((Path(path).parent_path() / relative).lexically_normal(), path);
      } else if (archive_entry_filetype(entry) == AE_IFREG) {
        found.push_back({path, contents(entry, path)});
      }
      options_.tick();
    }
    require_end_mark();
    follow(links, found);
    return found;
  }

 private:
  // Adds a member for each link, and for links to those in turn.
  void follow(std::multimap<std::string, std::string>& links, std::vector<Member>& members) const {
    for (std::size_t i = 0; i < members.size(); ++i) {
      while (auto link = links.extract(members[i].path)) {
        members.push_back({std::move(link.mapped()), members[i].blob});
      }
    }
    for (const auto& [target, link] : links) {
      const bool loops = target == "." || link.starts_with((Path(target) / "").string());
      if (!loops && std::ranges::none_of(split(link, "/"), is_litter)) {
        throw InputError(
            "{} in {} is a link to {}, which is no file in the archive; unpack it and give the "
            "folder, or make it again with `tar --dereference`",
            printable(link), blob_.name(), printable(target));
      }
    }
  }

  static la_ssize_t read_block(archive* /*reader*/, void* self, const void** block) {
    auto& own = *static_cast<ArchiveReader*>(self);
    own.block_.resize(std::min<std::uint64_t>(own.blob_.size() - own.position_, 1 << 16));
    own.blob_.read_at(own.position_, own.block_);
    own.position_ += own.block_.size();
    *block = own.block_.data();
    return std::ssize(own.block_);
  }

  static la_int64_t seek(archive* /*reader*/, void* self, la_int64_t offset, int whence) {
    auto& own = *static_cast<ArchiveReader*>(self);
    const auto size = static_cast<la_int64_t>(own.blob_.size());
    const la_int64_t base = whence == SEEK_END ? size : whence == SEEK_CUR ? own.position_ : 0;
    return own.position_ = std::clamp<la_int64_t>(base + offset, 0, size);
  }

  template <class Result>
  Result check(Result result) const {
    if (result < ARCHIVE_WARN) {
      const char* reason = archive_error_string(reader_.get());
      throw InputError("{} is damaged, or no tar or zip archive ({}); download or copy it again",
                       blob_.name(), reason != nullptr ? printable(reason) : "it is cut short");
    }
    return result;
  }

  bool is_plain_tar() const {
    return archive_filter_code(reader_.get(), 0) == ARCHIVE_FILTER_NONE &&
           (archive_format(reader_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
  }

  // libarchive does not mind a tar that is cut between two members.
  void require_end_mark() const {
    if (is_plain_tar() &&
        static_cast<std::uint64_t>(archive_read_header_position(reader_.get())) >= blob_.size()) {
      throw InputError("{} is cut short; download or copy it again", blob_.name());
    }
  }

  Blob contents(archive_entry* entry, const std::string& path) {
    archive* reader = reader_.get();
    if (is_plain_tar() && archive_entry_sparse_count(entry) == 0) {
      return blob_.part(path, archive_filter_bytes(reader, 0), archive_entry_size(entry));
    }
    if (!unpacked_) {
      make_writable_folder(options_.scratch, "choose another folder for the shards");
      unpacked_ = std::make_shared<File>(File::scratch(options_.scratch));
    }
    const std::uint64_t start = unpacked_size_;
    while (const la_ssize_t got = archive_read_data(reader, data_.data(), data_.size())) {
      check(got < 0 ? ARCHIVE_FATAL : 0);  // a wrong checksum is only a warning to libarchive
      unpacked_size_ += got;
      if (unpacked_size_ > kAlwaysAllowed + kMostExpansion * position_) {
        throw InputError(
            "{} unpacks to more than {} times its size; if that is right, unpack it "
            "yourself",
            blob_.name(), kMostExpansion);
      }
      unpacked_->write(as_text(std::span(data_).first(got)));
      options_.tick();
    }
    return {blob_.name() + "/" + path, unpacked_, start, unpacked_size_ - start};
  }

  Utf8Locale locale_;
  Blob blob_;
  const ImportOptions& options_;
  la_int64_t position_ = 0;
  Bytes block_;
  Bytes data_ = Bytes(1 << 20);
  std::shared_ptr<File> unpacked_;
  std::uint64_t unpacked_size_ = 0;
  std::unique_ptr<archive, int (*)(archive*)> reader_{archive_read_new(), archive_read_free};
};

}  // namespace

std::vector<Member> read_archive(const Blob& archive, const ImportOptions& options) {
  return ArchiveReader(archive, options).members();
}

}  // namespace convoy
