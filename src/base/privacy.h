// Keeps copies, and what is made from them, as private as their sources.
#pragma once

#include <sys/types.h>

#include <mutex>
#include <set>

#include "base/storage.h"

namespace convoy {

// Who may read all of some sources, and so what is made of them. Any thread may use it.
class Audience {
 public:
  // The folders above `destination` guard the copy as they guard a source, and so do not count.
  explicit Audience(const Path& destination);

  // By a file or folder, and the folders above it.
  void narrow_to(const Path& source);
  // By a file's own permissions alone.
  void narrow_to_mode_of(const Path& file);
  // The permissions to withhold, as for umask().
  mode_t mask() const;
  void withhold(mode_t mask);

 private:
  void narrow_to_folder(const Path& folder);

  Path destination_;
  gid_t group_;  // of new files there
  mutable std::mutex mutex_;
  std::set<Path> folders_;  // that have been looked at
  mode_t mask_ = 0;
};

// While it lives, the process makes its files for that audience at most.
class PrivateWriting {
 public:
  explicit PrivateWriting(const Audience& audience);
  PrivateWriting(const PrivateWriting&) = delete;
  PrivateWriting& operator=(const PrivateWriting&) = delete;
  ~PrivateWriting();

 private:
  mode_t before_;
};

// Whether it belongs to whoever would own a new file beside it. That is this user, except on mounts
// that show one owner for all.
bool is_own(const Path& path);

// A folder of mode 0700 within `place`, which is created if need be. It is called `name`, or has a
// number added where somebody else has put something of that name.
Path make_private_folder(const Path& place, const std::string& name, std::string_view remedy);

}  // namespace convoy
