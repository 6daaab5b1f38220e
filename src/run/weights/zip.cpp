#include "run/weights/zip.h"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "base/error.h"
#include "base/storage.h"
#include "base/text.h"
#include "base/utf8_locale.h"

namespace convoy {
namespace {

std::map<std::string, Bytes> read_members(ByteSpan file, std::size_t most_bytes,
                                          bool has_checksums) {
  constexpr std::size_t kMostMembers = 100'000;
  const Utf8Locale locale;
  const std::unique_ptr<archive, int (*)(archive*)> owned(archive_read_new(), archive_read_free);
  archive* reader = owned.get();
  const auto refuse = [&] {
    const char* reason = archive_error_string(reader);
    throw Damage("its zip archive is damaged or cut short{}",
                 reason != nullptr ? fmt::format(" ({})", printable(trimmed(reason))) : "");
  };
  archive_read_support_format_zip_seekable(reader);
  if (!has_checksums) {
    archive_read_set_options(reader, "zip:ignorecrc32");
  }
  if (archive_read_open_memory(reader, file.data(), file.size()) != ARCHIVE_OK) {
    refuse();
  }
  std::map<std::string, Bytes> members;
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader, &entry)) != ARCHIVE_EOF;) {
    const char* name = status >= ARCHIVE_WARN ? archive_entry_pathname(entry) : nullptr;
    if (name == nullptr) {
      refuse();
    }
    const auto size = static_cast<std::size_t>(archive_entry_size(entry));
    if (size > most_bytes || members.size() == kMostMembers) {
      throw Damage("its zip archive unpacks to far more than weights do");
    }
    most_bytes -= size;
    const auto [member, is_new] = members.emplace(name, Bytes(size));
    if (!is_new) {
      throw Damage("its zip archive has {} twice", printable(name));
    }
    // The checksum is compared only by a read that finds the end.
    if (char beyond = 0; (size > 0 && archive_read_data(reader, member->second.data(), size) !=
                                          static_cast<la_ssize_t>(size)) ||
                         archive_read_data(reader, &beyond, 1) != 0) {
      refuse();
    }
    count_progress();
  }
  return members;
}

}  // namespace

std::map<std::string, Bytes> unzip(ByteSpan file, std::size_t most_bytes) try {
  return read_members(file, most_bytes, true);
} catch (const Damage& damage) {
  // torch.save can be told to write zeros for its checksums.
  if (!std::string_view(damage.what()).ends_with("should be 0x0)")) {
    throw;
  }
  return read_members(file, most_bytes, false);
}

}  // namespace convoy
