// A thread that ends a job which has hung.
#pragma once

#include <functional>
#include <thread>

#include "run/launch/relay.h"

namespace convoy {

// Exchanges beats outside the training collectives, and passes stop signals on to all ranks.
class Watchdog {
 public:
  // All ranks destroy it after their last collective.
  Watchdog(const Connection& connection, WatchdogConfig config);

 private:
  void watch(const std::stop_token& stop);
  void listen();
  void exchange_last_heartbeats();

  World& world_;
  double timeout_;
  Relay relay_;
  std::jthread thread_;
};

}  // namespace convoy
