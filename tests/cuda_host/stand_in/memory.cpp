#include "tests/cuda_host/stand_in/memory.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "base/shape.h"
#include "tests/cuda_host/stand_in/stand_in.h"

namespace convoy::stand_in {
namespace {

constexpr std::size_t kPage = 4096;

using Ranges = std::map<std::uintptr_t, std::size_t>;
Ranges device;
Ranges pinned;
bool memory_counted = false;

std::uintptr_t address_of(const void* memory) { return reinterpret_cast<std::uintptr_t>(memory); }

bool holds(const Ranges& ranges, std::uintptr_t start, std::size_t bytes) {
  const auto after = ranges.upper_bound(start);
  return after != ranges.begin() &&
         start + bytes <= std::prev(after)->first + std::prev(after)->second;
}

// An allocation starts kAlignment into its mapping, as unaligned as CUDA may leave it. ASan
// guards what lies either side.
struct Mapping {
  char* start;
  std::size_t bytes;

  Mapping(std::uintptr_t memory, std::size_t size)
      : start(reinterpret_cast<char*>(memory - kAlignment)),  // NOLINT(performance-no-int-to-ptr)
        bytes(mapped_bytes(size)) {}
  static std::size_t mapped_bytes(std::size_t size) { return round_up(size + kPage, kPage); }
};

void protect_all(int access) {
  for (const auto& [memory, size] : device) {
    const Mapping mapping(memory, size);
    ::mprotect(mapping.start, mapping.bytes, access);
  }
}

}  // namespace

std::size_t device_bytes_total() {
  return std::stoull(setting("STAND_IN_MEMORY_MB", "40960")) << 20;
}

std::size_t device_bytes_free() {
  std::size_t free = device_bytes_total();
  for (const auto& [memory, size] : device) {
    free -= size;
  }
  return free;
}

void note_memory_counted(bool counted) { memory_counted = counted; }

bool is_memory_counted() { return memory_counted; }

void* allocate_device(std::size_t bytes) {
  if (bytes > device_bytes_free()) {
    return nullptr;
  }
  const std::size_t mapped = Mapping::mapped_bytes(bytes);
  void* start = ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(start != MAP_FAILED, "the host has no memory for this allocation");
  char* memory = static_cast<char*>(start) + kAlignment;
  ::madvise(start, mapped, MADV_HUGEPAGE);  // spares the fill most of its page faults
  std::memset(start, 0xff, mapped);
  ASAN_POISON_MEMORY_REGION(start, kAlignment);
  ASAN_POISON_MEMORY_REGION(memory + bytes, mapped - kAlignment - bytes);
  ::mprotect(start, mapped, PROT_NONE);
  device[address_of(memory)] = bytes;
  return memory;
}

void free_device(void* memory) {
  const auto found = device.find(address_of(memory));
  require(found != device.end(), "cudaFree of what cudaMalloc did not give");
  const Mapping mapping(found->first, found->second);
  ASAN_UNPOISON_MEMORY_REGION(mapping.start, mapping.bytes);
  ::munmap(mapping.start, mapping.bytes);
  device.erase(found);
}

void* allocate_pinned(std::size_t bytes) {
  void* memory = std::aligned_alloc(kAlignment, round_up(bytes, kAlignment));
  pinned[address_of(memory)] = bytes;
  return memory;
}

void free_pinned(void* memory) {
  require(pinned.erase(address_of(memory)) == 1,
          "cudaFreeHost of what cudaMallocHost did not give");
  std::free(memory);
}

bool is_device(const void* memory, std::size_t bytes) {
  return holds(device, address_of(memory), bytes);
}

bool is_pinned(const void* memory, std::size_t bytes) {
  return holds(pinned, address_of(memory), bytes);
}

// Linux puts programs, heaps, mappings and stacks between these two.
bool is_foreign_address(std::uint64_t word) {
  return word >= 0x5000'0000'0000 && word < 0x1'0000'0000'0000 && !holds(device, word, 0);
}

DeviceAccess::DeviceAccess() { protect_all(PROT_READ | PROT_WRITE); }

DeviceAccess::~DeviceAccess() { protect_all(PROT_NONE); }

}  // namespace convoy::stand_in
