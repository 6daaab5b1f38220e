#include "base/shared_memory.h"

#include <linux/futex.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <system_error>

#include "base/file.h"
#include "base/text.h"

namespace convoy {

SharedMemory::SharedMemory(int id) : id_(id) {
  void* start = ::shmat(id, nullptr, 0);
  start_.reset(reinterpret_cast<std::intptr_t>(start) == -1 ? nullptr
                                                            : static_cast<std::byte*>(start));
}

void SharedMemory::Detach::operator()(std::byte* start) const { ::shmdt(start); }

SharedMemory SharedMemory::create(std::size_t bytes) {
  const int id = ::shmget(IPC_PRIVATE, kHeaderBytes + bytes, S_IRUSR | S_IWUSR);
  const int refusal = errno;
  SharedMemory memory(id);
  const int code = id < 0 ? refusal : errno;
  ::shmctl(id, IPC_RMID, nullptr);  // Linux lets others attach it still
  if (!memory.start_) {
    throw Error("cannot have {} of shared memory: {}; see `ipcs -l`, and the job's memory",
                human_bytes(bytes), std::generic_category().message(code));
  }
  const std::uint64_t mark = random_number();
  std::memcpy(memory.start_.get(), &mark, sizeof mark);
  return memory;
}

// In another IPC namespace the number may be somebody else's, so the key has the random mark too.
std::optional<SharedMemory> SharedMemory::attach(const std::string& key) {
  SharedMemory memory(parse_number<int>(key.substr(0, key.find(' '))).value_or(-1));
  return memory.start_ && memory.key() == key ? std::optional(std::move(memory)) : std::nullopt;
}

std::string SharedMemory::key() const {
  std::uint64_t mark = 0;
  std::memcpy(&mark, start_.get(), sizeof mark);
  return fmt::format("{} {:x}", id_, mark);
}

void Bell::ring() {
  ++rings_;
  ::syscall(SYS_futex, &rings_, FUTEX_WAKE, INT32_MAX);
}

void Bell::sleep(std::uint32_t heard) {
  const timespec longest{.tv_nsec = 100'000'000};
  ::syscall(SYS_futex, &rings_, FUTEX_WAIT, heard, &longest);
}

}  // namespace convoy
