// Judges from the ranks' heartbeats whether a job has hung, and whose fault that is.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/world.h"
#include "run/comm/heartbeat.h"

namespace convoy {

struct WatchdogConfig {
  double timeout = 300;          // seconds
  bool expects_progress = true;  // whether the command reports any
};

// Rank 0 judges all ranks: its own node's by their beats, and the others by their leaders'. Any
// other rank judges only whether its superior is still there.
class Health {
 public:
  // A file system may stall for this much longer than the timeout while a checkpoint is under way.
  static constexpr double kStorageSeconds = 600;

  // `nodes` must outlive it.
  Health(int rank, const NodeMap& nodes, WatchdogConfig config);

  // Seconds between the beats of a leader and rank 0, which grow with the nodes.
  double pace() const;
  // This rank's beat, speaking for its subordinates too.
  Heartbeat summary() const;

  // This rank's own beats too.
  void hear(const Heartbeat& beat);
  void pass(double seconds);

  // Why the job must end, if it must.
  std::optional<Failure> verdict() const;
  // The rank that has been silent for a moment, if the job is being stopped. A launcher that lost a
  // rank sends TERM to the rest, and kills them long before the timeout. Or else a stalled save.
  std::optional<std::string> suspicion() const;

 private:
  struct Peer {
    Heartbeat beat;
    double silence = 0;
  };

  std::optional<Failure> silent_rank(double seconds) const;
  double brief_silence() const;
  double patience(const Heartbeat& all) const;
  Failure stalled_rank(const Heartbeat& all) const;
  std::string describe(const Whereabouts& where, const std::string& symptom) const;

  int rank_;
  const NodeMap& nodes_;
  WatchdogConfig config_;
  int superior_;
  std::map<int, Peer> peers_;  // by rank: this one and its contacts
  double stillness_ = 0;       // since any rank made progress
};

}  // namespace convoy
