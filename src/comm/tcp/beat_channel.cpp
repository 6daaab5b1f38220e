#include "comm/tcp/beat_channel.h"

#include <algorithm>

namespace convoy::tcp {

BeatChannel::BeatChannel(std::vector<Socket> sockets, Activity& activity)
    : links_(sockets.size()), activity_(activity) {
  for (std::size_t i = 0; i < sockets.size(); ++i) {
    links_[i].socket = std::move(sockets[i]);
  }
}

// What cannot go to a rank that is gone counts as sent.
bool BeatChannel::Link::flush() {
  if (!unsent.empty()) {
    unsent = unsent.subspan(socket.send_some(unsent).value_or(unsent.size()));
  }
  return unsent.empty();
}

bool BeatChannel::post(int rank, const Beat& beat) {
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

void BeatChannel::post_to_all(const Beat& beat) {
  for (int rank = 0; rank < std::ssize(links_); ++rank) {
    post(rank, beat);
  }
}

std::optional<Beat> BeatChannel::receive() {
  const std::scoped_lock lock(mutex_);
  for (int rank = 0; rank < std::ssize(links_); ++rank) {
    Link& link = links_[rank];
    if (!link.socket) {
      continue;
    }
    link.flush();
    if (std::optional<Beat> beat = link.inbox.read(link.socket)) {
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

bool BeatChannel::is_open() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(links_,
                             [](const Link& link) { return static_cast<bool>(link.socket); });
}

}  // namespace convoy::tcp
