// A lock that holds across nodes, whatever the file system makes of flock().
//
// Under Lustre's localflock, or NFS's nolock, the kernel grants a lock that only one client knows
// of. So the file also names its holder, who touches it every second. A granted lock counts only if
// that holder is gone: on this machine by its process, and on another by ten seconds of stillness.
#pragma once

#include <memory>
#include <thread>

#include "base/file.h"

namespace convoy {

struct LockOwner {
  std::string host;
  int process = 0;
  std::string job;  // Slurm's id, if any
  int restarts = 0;

  static LockOwner this_process();
  // Whom the lock's file names.
  static LockOwner of(const Path& path);
};

class Lease {
 public:
  // Null if another still holds it after a few seconds. A job that Slurm has restarted takes it
  // from its own earlier attempt, whose lock a network file system may keep for minutes.
  static std::unique_ptr<Lease> take(const Path& path, const LockOwner& owner);
  // Calls `tick` for as long as the holder shows signs of life.
  static std::unique_ptr<Lease> await(const Path& path, const std::function<void()>& tick);
  // At a glance, and without disturbing the holder.
  static bool is_held(const Path& path);

  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // Whether the path still leads to this lock, and nobody has taken it over. Allocates nothing.
  bool stands() const;

 private:
  Lease(File file, std::string record);
  static std::unique_ptr<Lease> try_to_take(const Path& path, const LockOwner& owner);

  File file_;
  std::string record_;
  std::jthread heartbeat_;
};

}  // namespace convoy
