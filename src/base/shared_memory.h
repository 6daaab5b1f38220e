// Memory that the ranks of a node have in common, and a way to wait for each other in it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace convoy {

// It is a System V segment, which the size of a container's /dev/shm does not limit. Only this user
// can attach it, it starts as zeros, and it goes with the last process that has it.
class SharedMemory {
 public:
  static SharedMemory create(std::size_t bytes);
  // By its maker's key(). Nothing where this process cannot reach it, as from another container.
  static std::optional<SharedMemory> attach(const std::string& key);

  std::byte* data() const { return start_.get() + kHeaderBytes; }
  std::string key() const;

 private:
  static constexpr std::size_t kHeaderBytes = 64;
  struct Detach {
    void operator()(std::byte* start) const;
  };

  explicit SharedMemory(int id);

  int id_;
  std::unique_ptr<std::byte, Detach> start_;
};

// A condition variable without a mutex, so that a process that dies holds no other up. Zeros are a
// valid one.
class Bell {
 public:
  void ring();
  // It also looks ten times a second, for what nobody rings for.
  void wait_until(const auto& holds) {
    for (std::uint32_t heard = rings_; !holds(); heard = rings_) {
      sleep(heard);
    }
  }

 private:
  void sleep(std::uint32_t heard);

  std::atomic<std::uint32_t> rings_;
};

}  // namespace convoy
