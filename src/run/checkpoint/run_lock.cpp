#include "run/checkpoint/run_lock.h"

#include <chrono>
#include <fstream>
#include <thread>

#include "base/error.h"

namespace convoy {
namespace {

// A process that was killed a moment ago may still be closing its files.
File::Lock lock_patiently(File& file) {
  using namespace std::chrono_literals;
  for (auto left = 3000ms; left > 0ms; left -= 50ms) {
    if (const File::Lock outcome = file.try_lock(); outcome != File::Lock::busy) {
      return outcome;
    }
    std::this_thread::sleep_for(50ms);
  }
  return File::Lock::busy;
}

LockOwner read_owner(const Path& path) {
  LockOwner owner;
  std::ifstream(path) >> owner.host >> owner.process >> owner.restarts >> owner.job;
  return owner;
}

}  // namespace

RunLock::RunLock(const Path& folder, const LockOwner& owner, Logger& logger) {
  const Path path = folder / ".lock";
  File::Lock outcome = lock_patiently(file_.emplace(File::append(path)));
  const LockOwner holder = read_owner(path);
  // A network file system may hold a lost node's lock for minutes. Slurm restarts a job only when
  // it has given the earlier attempt up.
  if (outcome == File::Lock::busy && !owner.job.empty() && holder.job == owner.job &&
      holder.restarts < owner.restarts) {
    std::filesystem::remove(path);
    outcome = lock_patiently(file_.emplace(File::append(path)));
  }
  if (outcome == File::Lock::busy) {
    throw InputError(
        "{} is in use by another job (process {} on {}{}); wait for it, stop it, or choose another "
        "--out. If that node is down, remove {}",
        folder.string(), holder.process, holder.host,
        holder.job.empty() ? "" : ", Slurm job " + holder.job, path.string());
  }
  if (outcome == File::Lock::unsupported) {
    logger.warning(
        fmt::format("the file system of {} has no locks, so nothing keeps a second job out of it",
                    folder.string()));
  }
  file_->truncate(0);
  file_->write(fmt::format("{} {} {} {}\n", owner.host, owner.process, owner.restarts, owner.job));
}

}  // namespace convoy
