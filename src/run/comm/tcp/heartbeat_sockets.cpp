#include "run/comm/tcp/heartbeat_sockets.h"

#include <algorithm>

namespace convoy::tcp {

HeartbeatSockets::HeartbeatSockets(std::vector<Socket> sockets, Activity& activity)
    : links_(sockets.size()), activity_(activity) {
  for (std::size_t i = 0; i < sockets.size(); ++i) {
    links_[i].socket = std::move(sockets[i]);
  }
}

// What cannot go to a rank that is gone counts as sent.
bool HeartbeatSockets::Link::flush() {
  if (!unsent.empty()) {
    unsent = unsent.subspan(socket.send_some(unsent).value_or(unsent.size()));
  }
  return unsent.empty();
}

bool HeartbeatSockets::post(int rank, const Heartbeat& beat) {
  const std::scoped_lock lock(mutex_);
  Link& link = links_[rank];
  if (!link.flush()) {
    return false;
  }
  link.outgoing = beat;
  link.unsent = std::as_bytes(std::span(&link.outgoing, 1));
  link.flush();
  return true;
}

void HeartbeatSockets::post_to_all(const Heartbeat& beat) {
  for (int rank = 0; rank < std::ssize(links_); ++rank) {
    post(rank, beat);
  }
}

std::optional<Heartbeat> HeartbeatSockets::receive() {
  const std::scoped_lock lock(mutex_);
  for (int rank = 0; rank < std::ssize(links_); ++rank) {
    Link& link = links_[rank];
    if (!link.socket) {
      continue;
    }
    link.flush();
    if (std::optional<Heartbeat> beat = link.inbox.read(link.socket)) {
      beat->rank = rank;
      link.has_left = beat->last;
      return beat;
    }
    if (!link.socket && !link.has_left) {
      activity_.cut_off = true;
    }
  }
  return std::nullopt;
}

bool HeartbeatSockets::is_open() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(links_,
                             [](const Link& link) { return static_cast<bool>(link.socket); });
}

}  // namespace convoy::tcp
