// The watchdogs of a whole job in one thread, on a simulated clock and network.
#pragma once

#include <fmt/format.h>

#include <deque>
#include <set>

#include "run/launch/relay.h"

namespace convoy::test {

class SimulatedJob {
 public:
  static constexpr double kTick = 0.1;  // seconds, as in a real watchdog

  SimulatedJob(int ranks, int ranks_a_node, double timeout) : nodes_(hosts(ranks, ranks_a_node)) {
    for (int rank = 0; rank < ranks; ++rank) {
      relays_.emplace_back(rank, nodes_, &posts_.emplace_back(posts_), WatchdogConfig{timeout});
      beats.push_back({{.rank = rank, .phase = Phase::training, .waiting = true}});
    }
  }

  // Until rank 0 gives the job up, if it does.
  std::optional<Failure> run(double seconds) {
    for (const double end = clock + seconds - kTick / 2; clock < end; clock += kTick) {
      for (int rank = 0; rank < nodes_.ranks(); ++rank) {
        if (!frozen.contains(rank)) {
          tick(relays_[rank], beats[rank]);
        }
      }
      if (std::optional<Failure> verdict = relays_.front().health().verdict()) {
        return verdict;
      }
    }
    return std::nullopt;
  }

  const NodeMap& nodes() const { return nodes_; }
  const Health& health_of(int rank) const { return relays_[rank].health(); }
  // That it has sent or taken.
  std::int64_t messages_of(int rank) const { return posts_[rank].messages; }

  double clock = 0;
  bool progresses = true;
  std::set<int> frozen;
  std::vector<Heartbeat> beats;  // what each rank says of itself

 private:
  struct Post final : HeartbeatChannel {
    explicit Post(std::deque<Post>& all) : all(all) {}

    bool post(int rank, const Heartbeat& beat) override {
      ++messages;
      all[rank].inbox.push_back(beat);
      return true;
    }
    std::optional<Heartbeat> take() override {
      if (inbox.empty()) {
        return std::nullopt;
      }
      ++messages;
      const Heartbeat beat = inbox.front();
      inbox.pop_front();
      return beat;
    }

    std::deque<Post>& all;
    std::deque<Heartbeat> inbox;
    std::int64_t messages = 0;
  };

  static std::vector<std::string> hosts(int ranks, int ranks_a_node) {
    std::vector<std::string> names(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      names[rank] = fmt::format("node{}", rank / ranks_a_node);
    }
    return names;
  }

  void tick(Relay& relay, Heartbeat& own) const {
    relay.pass(kTick);
    own.stopping = relay.listen().stopping || own.stopping;
    own.progress += progresses ? 1 : 0;
    relay.beat(own);
  }

  NodeMap nodes_;
  std::deque<Post> posts_;
  std::deque<Relay> relays_;
};

}  // namespace convoy::test
