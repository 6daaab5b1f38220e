#include "run/launch/watchdog.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <numeric>

#include "base/agreement.h"
#include "base/signals.h"
#include "base/stopwatch.h"

namespace convoy {
namespace {

using namespace std::chrono_literals;

constexpr auto kBeatInterval = 100ms;

// Sleeps until the next beat, and returns the seconds that passed. Time for which the process was
// suspended does not count: a whole job may be, and nobody has hung then.
double rest(const std::stop_token& stop, Stopwatch& watch) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, kBeatInterval, [] { return false; });
  return std::min(watch.lap(), 0.3);
}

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
      world_.fail(kExitFailed, *verdict);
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
      world_.fail(beat->abort_status, "");  // the rank that failed has said why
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
  while (!untold.empty() || peers_done_ < contacts_.size()) {
    std::erase_if(untold, [&](int rank) { return channel_->post(rank, last); });
    listen();
    std::this_thread::sleep_for(1ms);
  }
}

Deadline::Deadline(double seconds, std::function<void()> expire)
    : thread_([seconds, expire = std::move(expire)](const std::stop_token& stop) {
        Stopwatch clock;
        for (double left = seconds; !stop.stop_requested(); left -= rest(stop, clock)) {
          if (left <= 0) {
            expire();
            return;
          }
        }
      }) {}

}  // namespace convoy
