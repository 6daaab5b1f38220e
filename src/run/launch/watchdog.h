// A thread that ends a job which has hung.
#pragma once

#include <functional>
#include <thread>

#include "run/comm/connection.h"
#include "run/launch/health.h"

namespace convoy {

// Exchanges beats outside the training collectives, and passes stop signals on to all ranks.
class Watchdog {
 public:
  // All ranks construct it together, and destroy it after their last collective.
  Watchdog(const Connection& connection, WatchdogConfig config);

 private:
  void watch(const std::stop_token& stop);
  void listen();
  void exchange_last_heartbeats();

  World& world_;
  HeartbeatChannel* channel_;
  std::vector<int> contacts_;  // the ranks that this one exchanges beats with
  double timeout_;
  std::size_t peers_done_ = 0;
  Health health_;
  std::jthread thread_;
};

}  // namespace convoy
