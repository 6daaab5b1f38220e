// The watchdog's channel, over the connections that the rendezvous left.
#pragma once

#include <mutex>

#include "comm/beat.h"
#include "comm/tcp/socket.h"

namespace convoy::tcp {

// Any thread may use it.
class BeatChannel {
 public:
  // A connection that breaks before its rank has said farewell sets `activity.cut_off`.
  BeatChannel(std::vector<Socket> sockets, Activity& activity);

  // False if the last beat to that rank has not left yet.
  bool post(int rank, const Beat& beat);
  void post_to_all(const Beat& beat);
  std::optional<Beat> receive();
  // Whether any connection is still open.
  bool is_open();

 private:
  struct Link {
    Socket socket;
    Inbox<Beat> inbox;
    bool has_left = false;
    Beat outgoing;
    std::span<const std::byte> unsent;

    bool flush();
  };

  std::mutex mutex_;
  std::vector<Link> links_;
  Activity& activity_;
};

}  // namespace convoy::tcp
