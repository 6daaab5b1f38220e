// One model's folder in the cache that huggingface_hub keeps:
//
//   blobs/ETAG               a file's contents
//   snapshots/COMMIT/FILE    a link to its blob
//   .no_exist/COMMIT/FILE    says that the commit has no such file
//   refs/main                the newest commit
//
// Each appears whole by a rename, and any writer would write the same. So jobs need no lock.
#pragma once

#include "run/hub/hub.h"

namespace convoy {

// The commits and ETags that it is given must be plain names.
class HubCache {
 public:
  HubCache(const Path& root, const HubName& name);

  // Empty if there is none.
  std::string newest_commit() const;
  Path file(const std::string& commit, const std::string& name) const;
  Path blob(const std::string& etag) const { return folder_ / "blobs" / etag; }
  bool is_known_absent(const std::string& commit, const std::string& name) const;

  void store_blob(const std::string& etag, std::string_view contents) const;
  void link(const std::string& commit, const std::string& name, const std::string& etag) const;
  // These two write nothing if the cache says so already.
  void note_absent(const std::string& commit, const std::string& name) const;
  void set_newest_commit(const std::string& commit) const;

 private:
  Path folder_;
};

}  // namespace convoy
