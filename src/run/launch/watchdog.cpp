#include "run/launch/watchdog.h"

#include <chrono>

#include "base/deadline.h"
#include "base/signals.h"
#include "base/stopwatch.h"

namespace convoy {

Watchdog::Watchdog(const Connection& connection, WatchdogConfig config)
    : world_(*connection.world),
      timeout_(config.timeout),
      relay_(world_.rank(), world_.nodes(), connection.heartbeats, config),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watchdog::watch(const std::stop_token& stop) {
  Activity& activity = world_.activity();
  bool warned = false;
  bool failed = false;
  for (Stopwatch clock; !stop.stop_requested(); relay_.pass(rest(stop, clock))) {
    listen();
    if (pending_stop_signal() != nullptr) {
      activity.stopping = true;
    }
    relay_.beat(Heartbeat::of(world_.rank(), activity));
    if (const auto verdict = failed ? std::nullopt : relay_.health().verdict()) {
      world_.fail(*verdict);
      failed = true;
    }
    if (const auto suspicion = warned ? std::nullopt : relay_.health().suspicion()) {
      world_.logger().warning(*suspicion);
      warned = true;
    }
  }
  exchange_last_heartbeats();
}

void Watchdog::listen() {
  const Relay::News news = relay_.listen();
  if (news.abort_status != 0) {
    world_.fail({news.abort_status});
  }
  if (news.stopping) {
    world_.activity().stopping = true;
  }
}

// MPI must not be finalised with messages under way.
void Watchdog::exchange_last_heartbeats() {
  const Heartbeat own = Heartbeat::of(world_.rank(), world_.activity());
  for (const Stopwatch watch; !relay_.take_leave(own) && watch.seconds() < timeout_; listen()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace convoy
