// The watchdog's channel, over connections of its own.
#pragma once

#include <poll.h>

#include <map>
#include <mutex>

#include "run/comm/heartbeat.h"
#include "run/comm/tcp/socket.h"

namespace convoy::tcp {

// Any thread may use it.
class HeartbeatSockets {
 public:
  // A connection that breaks before its rank has sent its last heartbeat sets `activity.cut_off`.
  HeartbeatSockets(std::map<int, Socket> sockets, Activity& activity);

  // False if the last beat to that rank has not left yet.
  bool post(int rank, const Heartbeat& beat);
  void post_to_all(const Heartbeat& beat);
  std::optional<Heartbeat> take();
  bool is_open(int rank);

 private:
  struct Link {
    Socket socket;
    Inbox<Heartbeat> inbox;
    bool has_left = false;
    Heartbeat outgoing;
    std::span<const std::byte> unsent;

    bool flush();
  };

  void look();

  std::mutex mutex_;
  std::map<int, Link> links_;   // by rank
  std::vector<pollfd> polled_;  // in the same order
  std::vector<int> ready_;      // ranks that may have sent something
  Activity& activity_;
};

}  // namespace convoy::tcp
