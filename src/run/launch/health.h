// Judges from the ranks' heartbeats whether a job has hung, and whose fault that is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/world.h"
#include "run/comm/heartbeat.h"

namespace convoy {

struct WatchdogConfig {
  double timeout = 300;          // seconds
  bool expects_progress = true;  // whether the command reports any
};

// Rank 0 judges all ranks. The others judge only whether rank 0 is still there.
class Health {
 public:
  // A file system may stall for this much longer than the timeout while a checkpoint is under way.
  static constexpr double kStorageSeconds = 600;

  Health(int rank, std::vector<std::string> hosts, WatchdogConfig config);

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
  const Heartbeat& most_suspect() const;
  double patience() const;
  Failure stalled_rank() const;
  std::string describe(const Heartbeat& beat, const std::string& symptom) const;

  int rank_;
  std::vector<std::string> hosts_;
  WatchdogConfig config_;
  std::vector<Peer> peers_;
  double stillness_ = 0;  // since any rank made progress
};

}  // namespace convoy
