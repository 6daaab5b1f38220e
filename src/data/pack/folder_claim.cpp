#include "data/pack/folder_claim.h"

#include <unistd.h>

namespace convoy {

FolderClaim::FolderClaim(const Path& folder, const std::function<void()>& tick)
    : lock_(folder / kLock), is_new_(!path_exists(folder)) {
  make_writable_folder(folder, "choose another folder for the shards");
  lease_ = tick ? Lease::await(lock_, tick) : Lease::take(lock_, LockOwner::this_process());
  if (!lease_) {
    throw InputError("another process is packing into {}; wait for it, or choose another folder",
                     folder.string());
  }
  remove_pending_files(folder);
}

FolderClaim::~FolderClaim() {
  if (!lost_) {
    ::unlink(lock_.c_str());
  }
  lease_.reset();
  if (is_new_) {
    ::rmdir(lock_.parent_path().c_str());  // which only an empty one allows
  }
}

void FolderClaim::confirm() {
  lost_ = !lease_->stands();
  if (lost_) {
    throw Error("{} was moved or replaced while it was being packed; pack again",
                lock_.parent_path().string());
  }
}

}  // namespace convoy
