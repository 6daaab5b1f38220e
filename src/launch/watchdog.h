// Threads that end a job which has hung.
#pragma once

#include <functional>
#include <thread>

#include "comm/world.h"
#include "launch/health.h"

namespace convoy {

// Exchanges beats outside the training collectives, and passes stop signals on to all ranks.
class Watchdog {
 public:
  // All ranks construct it together, and destroy it after their last collective.
  Watchdog(World& world, Patience patience);

 private:
  void watch(const std::stop_token& stop);
  void listen();
  void take_leave();

  World& world_;
  std::vector<int> contacts_;  // the ranks that this one exchanges beats with
  std::size_t farewells_ = 0;
  Health health_;
  std::jthread thread_;
};

// For forming and leaving a world, when there is no channel: calls `expire` from another thread
// unless it is destroyed in time.
class Deadline {
 public:
  Deadline(double seconds, std::function<void()> expire);

 private:
  std::jthread thread_;
};

}  // namespace convoy
