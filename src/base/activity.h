// What this rank is doing. Any thread may say so, and the watchdog reads it.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <string_view>
#include <tuple>

namespace convoy {

enum class Phase : std::uint8_t {
  starting,
  restoring,
  loading,
  training,
  evaluating,
  saving,
  finishing,
};

constexpr const char* name_of(Phase phase) {
  constexpr const char* kNames[] = {"start-up", "reading a checkpoint", "loading data",
                                    "training", "evaluation",           "writing a checkpoint",
                                    "finishing"};
  return kNames[static_cast<int>(phase)];
}

struct Activity {
  std::atomic<std::int64_t> step = 0;  // the one under way, or else the last
  std::atomic<Phase> phase = Phase::starting;
  std::atomic<std::uint64_t> progress = 0;  // changes for as long as the rank gets anywhere
  std::atomic<bool> waiting = false;        // for other ranks, in a collective
  std::atomic<bool> cut_off = false;        // a collective has failed
  std::atomic<bool> stopping = false;       // some rank has been asked to stop
  std::atomic<bool> asked_to_stop = false;  // this one, by the program that it runs in
  std::atomic<int> log = -1;    // the descriptor of this rank's own log, once it has one
  std::atomic<int> trial = -1;  // that of the file which names the fast path on trial, if any

  // Work on files counts by itself: see count_progress().
  void tick() { progress.fetch_add(1, std::memory_order_relaxed); }
  // To the log, if there is one. Safe in a signal handler.
  void note(std::string_view text) const { std::ignore = ::write(log, text.data(), text.size()); }
  void enter(Phase next) {
    phase.store(next, std::memory_order_relaxed);
    tick();
  }
};

}  // namespace convoy
