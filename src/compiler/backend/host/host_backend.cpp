#include "compiler/backend/host/host_backend.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>

#include <chrono>
#include "base/error.h"
#include "base/text.h"

namespace convoy {

Kernel HostBackend::prepare(const Op& op) {
  const auto* sum = std::get_if<AllReduce>(&op);
  if (sum == nullptr) {
    return prepare_compute(op);
  }
  return {[this, values = sum->values](const Launch& launch) {
    sums_.submit(launch.at(values), values.elements(), values.type);
  }};
}

Allocation HostBackend::allocate(std::size_t bytes, Place /*place*/) {
  // Activations are swept in strides that would miss the TLB with small pages.
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : kAlignment;
  const std::size_t rounded = round_up(std::max<std::size_t>(bytes, 1), alignment);
  void* memory = std::aligned_alloc(alignment, rounded);
  if (memory == nullptr) {
    throw InputError("cannot allocate {}; lower the batch size or ask for more memory",
                     human_bytes(bytes));
  }
  if (alignment == kHugePage) {
    ::madvise(memory, rounded, MADV_HUGEPAGE);  // only a wish
  }
  return {static_cast<std::byte*>(memory), [](std::byte* block) { std::free(block); }};
}

std::size_t HostBackend::free_bytes() const {
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (std::size_t kib = 0; word == "MemAvailable:" && meminfo >> kib) {
      return kib << 10;
    }
  }
  return std::numeric_limits<std::size_t>::max();
}

void HostBackend::copy(void* to, const void* from, std::size_t bytes, Direction /*direction*/,
                       Lane /*lane*/) {
  std::memcpy(to, from, bytes);
}

void HostBackend::clear(void* device, std::size_t bytes, Lane /*lane*/) {
  std::memset(device, 0, bytes);
}

Event HostBackend::create_event() {
  tickets_.push_back(0);
  return static_cast<Event>(tickets_.size() - 1);
}

void HostBackend::signal(Event event, Lane lane) {
  tickets_[static_cast<int>(event)] = lane == Lane::communication ? sums_.submitted() : 0;
}

void HostBackend::stamp(StepClock* clock, Spent spent) {
  advance(*clock, spent,
          std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1));
}

void HostBackend::await(Event event, Lane /*lane*/) { wait(event); }

void HostBackend::wait(Event event) {
  if (const std::uint64_t ticket = tickets_[static_cast<int>(event)]; ticket > 0) {
    sums_.wait(ticket);
  }
}

}  // namespace convoy
