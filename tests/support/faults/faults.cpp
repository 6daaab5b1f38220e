// A library for LD_PRELOAD that makes something happen at a chosen system call: a stall or an
// error, as on a sick file system, or a signal at an exact moment. tests/harness.py's fault() sets
// its variables.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>
#include <thread>

namespace {

using Seconds = std::chrono::duration<double>;
using Moment = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

double number(const char* name) { return std::strtod(variable(name).c_str(), nullptr); }

// When a stall ends. Stalls are served one by one, as at a disk that is the bottleneck, and in the
// order of arrival: a lock held while sleeping would let one thread starve another.
Moment join_queue(Seconds stall) {
  static std::mutex mutex;
  static Moment free_at;
  const std::scoped_lock lock(mutex);
  free_at = std::max<Moment>(free_at, std::chrono::steady_clock::now()) + stall;
  return free_at;
}

// Returns whether the call is to fail, and then sets errno.
bool strike(const char* call, int descriptor, std::size_t bytes = 0) {
  if (variable("FAULT_CALL") != call || !std::filesystem::exists(variable("FAULT_AFTER"))) {
    return false;
  }
  const double rank = variable("OMPI_COMM_WORLD_RANK").empty()
                          ? number("SLURM_PROCID") + number("RANK")
                          : number("OMPI_COMM_WORLD_RANK");
  const std::string path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  const bool is_meant = rank == number("FAULT_RANK") || variable("FAULT_RANK") == "all";
  if (!is_meant || path.find(variable("FAULT_FILE")) == std::string::npos) {
    return false;
  }
  static std::atomic<int> calls = 0;
  const double turn = calls++ - number("FAULT_SKIP");
  if (turn >= 0 && turn < number("FAULT_TIMES")) {
    if (const std::string log = variable("FAULT_LOG"); !log.empty()) {
      std::ofstream(log, std::ios::app) << rank << ' ' << bytes << ' ' << path << '\n';
    }
    const auto signal = static_cast<int>(number("FAULT_SIGNAL"));
    signal == SIGSEGV ? ::raise(signal) : ::kill(::getpid(), signal);  // a crash is this thread's
    std::this_thread::sleep_until(join_queue(Seconds(number("FAULT_SECONDS"))));
    errno = static_cast<int>(number("FAULT_ERRNO"));
    return errno != 0;
  }
  return false;
}

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" ssize_t pread(int descriptor, void* bytes, size_t count, off_t offset) {
  static auto* const next = real<ssize_t(int, void*, size_t, off_t)>("pread");
  return strike("pread", descriptor, count) ? -1 : next(descriptor, bytes, count, offset);
}

extern "C" int fsync(int descriptor) {
  static auto* const next = real<int(int)>("fsync");
  return strike("fsync", descriptor) ? -1 : next(descriptor);
}

// As under Lustre's localflock, where no other node's lock is ever in the way.
extern "C" int flock(int descriptor, int operation) {
  static auto* const next = real<int(int, int)>("flock");
  return variable("FAULT_CALL") == "flock" ? 0 : next(descriptor, operation);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
