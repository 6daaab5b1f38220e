#include "run/launch/relay.h"

#include <algorithm>

namespace convoy {

Relay::Relay(int rank, const NodeMap& nodes, HeartbeatChannel* channel, WatchdogConfig config)
    : rank_(rank),
      nodes_(nodes),
      channel_(channel),
      health_(rank, nodes, config),
      contacts_(contacts_of(rank, nodes)) {}

Relay::News Relay::listen() {
  constexpr std::size_t kMostBeatsEach = 16;
  News news;
  for (std::size_t count = 0; count < kMostBeatsEach * contacts_.size(); ++count) {
    const std::optional<Heartbeat> beat = channel_->take();
    if (!beat || beat->abort_status != 0) {
      news.abort_status = beat ? beat->abort_status : 0;
      break;
    }
    health_.hear(*beat);
    news.stopping = news.stopping || beat->stopping;
    if (beat->last) {
      std::erase(awaited_, beat->sender.rank);
    }
  }
  return news;
}

void Relay::beat(const Heartbeat& own) {
  health_.hear(own);
  const Heartbeat all = health_.summary();
  const bool is_due = since_sending_ >= health_.pace() - 1e-6 || all.stopping != sent_.stopping ||
                      all.cut_off != sent_.cut_off;
  for (const int contact : contacts_) {
    if (is_due || nodes_.node_of(contact) == nodes_.node_of(rank_)) {
      channel_->post(contact, all);
    }
  }
  if (is_due) {
    sent_ = all;
    since_sending_ = 0;
  }
}

void Relay::pass(double seconds) {
  health_.pass(seconds);
  since_sending_ += seconds;
}

bool Relay::take_leave(const Heartbeat& own) {
  Heartbeat last = own;
  last.last = true;
  // Once rank 0 has every last beat, no rank is in a collective any more.
  const int superior = nodes_.superior_of(rank_);
  const bool node_is_done = std::ranges::count(awaited_, superior) == std::ssize(awaited_);
  std::erase_if(untold_, [&](int contact) {
    return (contact != superior || node_is_done) && channel_->post(contact, last);
  });
  return untold_.empty() && awaited_.empty();
}

}  // namespace convoy
