// The watchdog's channel, over the connections that the rendezvous left.
#pragma once

#include <mutex>

#include "run/comm/heartbeat.h"
#include "run/comm/tcp/socket.h"

namespace convoy::tcp {

// Any thread may use it.
class HeartbeatSockets {
 public:
  // A connection that breaks before its rank has sent its last heartbeat sets `activity.cut_off`.
  HeartbeatSockets(std::vector<Socket> sockets, Activity& activity);

  // False if the last beat to that rank has not left yet.
  bool post(int rank, const Heartbeat& beat);
  void post_to_all(const Heartbeat& beat);
  std::optional<Heartbeat> receive();
  // Whether any connection is still open.
  bool is_open();

 private:
  struct Link {
    Socket socket;
    Inbox<Heartbeat> inbox;
    bool has_left = false;
    Heartbeat outgoing;
    std::span<const std::byte> unsent;

    bool flush();
  };

  std::mutex mutex_;
  std::vector<Link> links_;
  Activity& activity_;
};

}  // namespace convoy::tcp
