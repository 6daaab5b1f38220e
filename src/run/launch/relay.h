// Passes heartbeats between a rank, its node's leader and rank 0. It has no thread and no clock.
#pragma once

#include "run/comm/connection.h"
#include "run/launch/health.h"

namespace convoy {

class Relay {
 public:
  // The channel is null for a rank alone.
  Relay(int rank, const NodeMap& nodes, HeartbeatChannel* channel, WatchdogConfig config);

  struct News {
    bool stopping = false;
    int abort_status = 0;  // of a rank that has failed, and said why
  };
  // Takes in the beats that have come, but never so many that this rank's own would be late.
  News listen();
  // Ranks of other nodes get it at Health::pace(), unless it has bad news.
  void beat(const Heartbeat& own);
  void pass(double seconds);
  const Health& health() const { return health_; }

  // Call it until it returns true: by then all contacts have exchanged their last beats.
  bool take_leave(const Heartbeat& own);

 private:
  int rank_;
  const NodeMap& nodes_;
  HeartbeatChannel* channel_;
  Health health_;
  std::vector<int> contacts_;
  std::vector<int> untold_ = contacts_;  // that this rank is done
  std::vector<int> awaited_ = contacts_;
  Heartbeat sent_;  // to other nodes
  double since_sending_ = 1e9;
};

}  // namespace convoy
