#include "run/comm/tcp/heartbeat_sockets.h"

namespace convoy::tcp {

HeartbeatSockets::HeartbeatSockets(std::map<int, Socket> sockets, Activity& activity)
    : polled_(sockets.size()), activity_(activity) {
  ready_.reserve(sockets.size());
  for (auto& [rank, socket] : sockets) {
    links_[rank].socket = std::move(socket);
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
  Link& link = links_.at(rank);
  if (!link.flush()) {
    return false;
  }
  link.outgoing = beat;
  link.unsent = std::as_bytes(std::span(&link.outgoing, 1));
  link.flush();
  return true;
}

void HeartbeatSockets::post_to_all(const Heartbeat& beat) {
  for (const auto& [rank, link] : links_) {
    post(rank, beat);
  }
}

void HeartbeatSockets::look() {
  for (auto entry = polled_.begin(); auto& [rank, link] : links_) {
    link.flush();
    *entry++ = {link.socket.descriptor(), POLLIN};
  }
  ::poll(polled_.data(), polled_.size(), 0);
  for (auto entry = polled_.begin(); const auto& [rank, link] : links_) {
    if ((entry++)->revents != 0) {
      ready_.push_back(rank);
    }
  }
}

std::optional<Heartbeat> HeartbeatSockets::take() {
  const std::scoped_lock lock(mutex_);
  if (ready_.empty()) {
    look();
  }
  while (!ready_.empty()) {
    const int rank = ready_.back();
    ready_.pop_back();
    Link& link = links_.at(rank);
    if (std::optional<Heartbeat> beat = link.inbox.read(link.socket)) {
      beat->sender.rank = rank;
      link.has_left = beat->last;
      return beat;
    }
    if (!link.socket && !link.has_left) {
      activity_.cut_off = true;
    }
  }
  return std::nullopt;
}

bool HeartbeatSockets::is_open(int rank) {
  const std::scoped_lock lock(mutex_);
  return static_cast<bool>(links_.at(rank).socket);
}

}  // namespace convoy::tcp
