// A library for LD_PRELOAD that makes something happen at a chosen system call: a stall, as on a
// sick file system, or a signal at an exact moment. tests/harness.py's fault() sets its variables.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <string>
#include <thread>

namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

double number(const char* name) { return std::strtod(variable(name).c_str(), nullptr); }

void strike(const char* call, int descriptor) {
  if (variable("FAULT_CALL") != call || !std::filesystem::exists(variable("FAULT_AFTER"))) {
    return;
  }
  const double rank = variable("OMPI_COMM_WORLD_RANK").empty()
                          ? number("SLURM_PROCID") + number("RANK")
                          : number("OMPI_COMM_WORLD_RANK");
  const std::string path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  if (rank != number("FAULT_RANK") || path.find(variable("FAULT_FILE")) == std::string::npos) {
    return;
  }
  static std::atomic<int> calls = 0;
  const double turn = calls++ - number("FAULT_SKIP");
  if (turn >= 0 && turn < number("FAULT_TIMES")) {
    const auto signal = static_cast<int>(number("FAULT_SIGNAL"));
    signal == SIGSEGV ? ::raise(signal) : ::kill(::getpid(), signal);  // a crash is this thread's
    // Stalls queue up, as at a disk that is the bottleneck, however many threads read.
    static std::mutex disk;
    std::unique_lock lock(disk, std::defer_lock);
    if (number("FAULT_SECONDS") > 0) {
      lock.lock();
    }
    std::this_thread::sleep_for(std::chrono::duration<double>(number("FAULT_SECONDS")));
  }
}

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" ssize_t pread(int descriptor, void* bytes, size_t count, off_t offset) {
  static auto* const next = real<ssize_t(int, void*, size_t, off_t)>("pread");
  strike("pread", descriptor);
  return next(descriptor, bytes, count, offset);
}

extern "C" int fsync(int descriptor) {
  static auto* const next = real<int(int)>("fsync");
  strike("fsync", descriptor);
  return next(descriptor);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
