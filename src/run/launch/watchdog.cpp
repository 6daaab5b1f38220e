#include "run/launch/watchdog.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/agreement.h"
#include "base/deadline.h"
#include "base/signals.h"
#include "base/stopwatch.h"

namespace convoy {
namespace {

using namespace std::chrono_literals;

std::vector<int> contacts_of(const World& world) {
  std::vector<int> ranks(world.is_root() ? world.size() - 1 : 1);
  std::iota(ranks.begin(), ranks.end(), world.is_root() ? 1 : 0);
  return ranks;
}

}  // namespace

Watchdog::Watchdog(const Connection& connection, WatchdogConfig config)
    : world_(*connection.world),
      channel_(connection.heartbeats),
      contacts_(contacts_of(world_)),
      timeout_(config.timeout),
      health_(world_.rank(), world_.gather(host_name()), config),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watchdog::watch(const std::stop_token& stop) {
  Activity& activity = world_.activity();
  bool warned = false;
  bool failed = false;
  for (Stopwatch clock; !stop.stop_requested(); health_.pass(rest(stop, clock))) {
    listen();
    if (pending_stop_signal() != nullptr) {
      activity.stopping = true;
    }
    const Heartbeat own = Heartbeat::of(world_.rank(), activity);
    health_.hear(own);
    if (const auto verdict = failed ? std::nullopt : health_.verdict()) {
      world_.fail(*verdict);
      failed = true;
    }
    if (const auto suspicion = warned ? std::nullopt : health_.suspicion()) {
      world_.logger().warning(*suspicion);
      warned = true;
    }
    for (const int rank : contacts_) {
      channel_->post(rank, own);
    }
  }
  exchange_last_heartbeats();
}

void Watchdog::listen() {
  while (const std::optional<Heartbeat> beat =
             channel_ != nullptr ? channel_->receive() : std::nullopt) {
    if (beat->abort_status != 0) {
      world_.fail({beat->abort_status});  // the rank that failed has said why
      continue;
    }
    health_.hear(*beat);
    peers_done_ += beat->last ? 1 : 0;
    if (beat->stopping) {
      world_.activity().stopping = true;
    }
  }
}

// MPI must not be finalised with messages under way.
void Watchdog::exchange_last_heartbeats() {
  Heartbeat last = Heartbeat::of(world_.rank(), world_.activity());
  last.last = true;
  std::vector<int> untold = contacts_;
  for (const Stopwatch watch;
       (!untold.empty() || peers_done_ < contacts_.size()) && watch.seconds() < timeout_;) {
    std::erase_if(untold, [&](int rank) { return channel_->post(rank, last); });
    listen();
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace convoy
