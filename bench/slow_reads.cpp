// A library for LD_PRELOAD that makes a local disk behave like a shared file system: every read
// takes 2 ms longer, and leaves nothing in the page cache unless SLOW_READS_STAY_CACHED is set.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/types.h>

#include <cstdlib>
#include <ctime>

extern "C" ssize_t pread(int descriptor, void* bytes, size_t count, off_t offset) {
  static auto* const next = reinterpret_cast<decltype(pread)*>(::dlsym(RTLD_NEXT, "pread"));
  static const bool evicts = std::getenv("SLOW_READS_STAY_CACHED") == nullptr;
  const timespec delay{.tv_nsec = 2'000'000};
  ::nanosleep(&delay, nullptr);
  const ssize_t got = next(descriptor, bytes, count, offset);
  if (evicts) {
    ::posix_fadvise(descriptor, offset, static_cast<off_t>(count), POSIX_FADV_DONTNEED);
  }
  return got;
}
