#include "run/hub/cache.h"

#include "base/file.h"
#include "base/text.h"
#include "run/hub/names.h"

namespace convoy {
namespace {

Path with_folder(Path file) {
  std::error_code error;
  std::filesystem::create_directories(file.parent_path(), error);
  if (error) {
    throw_for_errno(error.value(), "cannot make the folder " + file.parent_path().string(),
                    "set HF_HUB_CACHE to a folder that you can write to");
  }
  return file;
}

}  // namespace

HubCache::HubCache(const Path& root, const HubName& name)
    : folder_(root / fmt::format("models--{}--{}", name.owner, name.model)) {}

std::string HubCache::newest_commit() const {
  std::string commit = read_text_if_any(folder_ / "refs/main");
  commit.erase(commit.find_last_not_of(" \r\n") + 1);
  return is_plain_name(commit) ? commit : "";
}

Path HubCache::file(const std::string& commit, const std::string& name) const {
  return folder_ / "snapshots" / commit / name;
}

bool HubCache::is_known_absent(const std::string& commit, const std::string& name) const {
  return path_exists(folder_ / ".no_exist" / commit / name);
}

void HubCache::store_blob(const std::string& etag, std::string_view contents) const {
  write_file(with_folder(blob(etag)), contents);
}

void HubCache::link(const std::string& commit, const std::string& name,
                    const std::string& etag) const {
  const Path place = with_folder(file(commit, name));
  PendingFile pending(place);
  std::error_code error;
  std::filesystem::create_symlink(Path("../../blobs") / etag, pending.temporary(), error);
  if (error) {  // some file systems have no links
    write_file(place, read_text_if_any(blob(etag)));
  } else {
    pending.publish();
  }
}

void HubCache::note_absent(const std::string& commit, const std::string& name) const {
  if (!is_known_absent(commit, name)) {
    write_file(with_folder(folder_ / ".no_exist" / commit / name), "");
  }
}

void HubCache::set_newest_commit(const std::string& commit) const {
  if (newest_commit() != commit) {
    write_file(with_folder(folder_ / "refs/main"), commit);
  }
}

}  // namespace convoy
