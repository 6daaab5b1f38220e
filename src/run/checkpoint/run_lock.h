// Keeps two live jobs out of one run folder.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"
#include "base/logger.h"

namespace convoy {

struct LockOwner {
  std::string host;
  int process = 0;
  std::string job;  // Slurm's id, if any
  int restarts = 0;
};

// The kernel holds the lock for the process, so it ends however the process does.
class RunLock {
 public:
  // Throws an InputError that names the holder.
  RunLock(const Path& folder, const LockOwner& owner, Logger& logger);

 private:
  std::optional<File> file_;
};

}  // namespace convoy
