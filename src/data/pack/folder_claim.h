// Holds a folder for one `pack`, and clears what a killed one left.
#pragma once

#include "base/lease.h"

namespace convoy {

class FolderClaim {
 public:
  static constexpr const char* kLock = ".packing";

  // With `tick` it waits for another holder, and otherwise throws.
  explicit FolderClaim(const Path& folder, const std::function<void()>& tick = nullptr);
  FolderClaim(const FolderClaim&) = delete;
  FolderClaim& operator=(const FolderClaim&) = delete;
  ~FolderClaim();

  // Throws if the folder is no longer this process's.
  void confirm();

 private:
  Path lock_;
  bool is_new_;
  bool lost_ = false;
  std::unique_ptr<Lease> lease_;
};

}  // namespace convoy
