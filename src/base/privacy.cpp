#include "base/privacy.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"

namespace convoy {
namespace {

gid_t group_of_new_files(Path place) {
  struct stat facts{};
  while (::stat(place.c_str(), &facts) != 0 && place.has_relative_path()) {
    place = place.parent_path();
  }
  return (facts.st_mode & S_ISGID) != 0 ? facts.st_gid : ::getegid();
}

}  // namespace

Audience::Audience(const Path& destination)
    : destination_(real_path(destination)), group_(group_of_new_files(destination_)) {}

void Audience::narrow_to_mode_of(const Path& file) {
  struct stat facts{};
  if (::stat(file.c_str(), &facts) != 0) {
    return;  // whoever reads it says so
  }
  const mode_t needed = S_ISDIR(facts.st_mode) ? S_IXOTH : S_IROTH;
  const bool others = (facts.st_mode & needed) != 0;
  const bool group = facts.st_gid == group_ ? (facts.st_mode & needed << 3) != 0 : others;
  withhold((others ? 0 : S_IRWXO) | (group ? 0 : S_IRWXG));
}

void Audience::withhold(mode_t mask) {
  const std::scoped_lock lock(mutex_);
  mask_ |= mask;
}

void Audience::narrow_to_folder(const Path& folder) {
  constexpr std::size_t kMostRemembered = 1 << 12;
  {
    const std::scoped_lock lock(mutex_);
    if (!folders_.insert(folder).second) {
      return;
    }
    if (folders_.size() > kMostRemembered) {
      folders_.clear();
    }
  }
  const auto holds_destination = [&](const Path& place) {
    return std::ranges::mismatch(place, destination_).in1 == place.end();
  };
  for (Path place = real_path(folder); place.has_relative_path() && !holds_destination(place);
       place = place.parent_path()) {
    narrow_to_mode_of(place);
  }
}

void Audience::narrow_to(const Path& source) {
  if (mask() == (S_IRWXG | S_IRWXO)) {
    return;
  }
  std::error_code ignored;
  const Path path = std::filesystem::is_symlink(source, ignored) ? real_path(source) : source;
  narrow_to_mode_of(path);
  narrow_to_folder(path.has_parent_path() ? path.parent_path() : ".");
}

mode_t Audience::mask() const {
  const std::scoped_lock lock(mutex_);
  return mask_;
}

PrivateWriting::PrivateWriting(const Audience& audience) : before_(::umask(S_IRWXG | S_IRWXO)) {
  ::umask(before_ | audience.mask());
}

PrivateWriting::~PrivateWriting() { ::umask(before_); }

bool is_own(const Path& path) try {
  struct stat facts{};
  return ::lstat(path.c_str(), &facts) == 0 &&
         (facts.st_uid == ::geteuid() ||
          facts.st_uid ==
              File::scratch(std::filesystem::absolute(path).parent_path()).facts().st_uid);
} catch (const StorageFault&) {
  throw;
} catch (const Error&) {
  return false;  // nor is the folder
}

Path make_private_folder(const Path& place, const std::string& name, std::string_view remedy) {
  make_writable_folder(place, remedy);
  for (int number = 0;; ++number) {
    const Path folder = place / (number == 0 ? name : fmt::format("{}-{}", name, number));
    if (::mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
      throw_for_errno(errno, "cannot make the folder " + folder.string(), std::string(remedy));
    }
    if (std::filesystem::is_directory(std::filesystem::symlink_status(folder)) && is_own(folder)) {
      ::chmod(folder.c_str(), S_IRWXU);
      return folder;
    }
  }
}

}  // namespace convoy
