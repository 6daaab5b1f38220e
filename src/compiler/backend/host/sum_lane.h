// The communication lane of a host back end: a thread that runs all-reduces in order.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>

#include "base/world.h"

namespace convoy {

class SumLane {
 public:
  explicit SumLane(World& world);

  void submit(void* values, std::size_t count, DType type);
  // How many sums have been submitted: a ticket for wait().
  std::uint64_t submitted() const { return submitted_; }
  // Returns when that many are done. Rethrows the lane's failure.
  void wait(std::uint64_t ticket);

 private:
  struct Sum {
    void* values;
    std::size_t count;
    DType type;
  };

  void serve(const std::stop_token& stop);

  World& world_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::array<Sum, 64> ring_{};
  std::uint64_t submitted_ = 0;  // only the submitting thread writes it
  std::uint64_t done_ = 0;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace convoy
