#include "run/launch/health.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace convoy {
namespace {

// Several beats. It is enough where something else has already gone wrong.
constexpr double kBriefSilence = 0.9;
// When rank 0 is gone, the others give rank 1 this long to say so.
constexpr double kDeference = 2;

}  // namespace

Health::Health(int rank, std::vector<std::string> hosts, WatchdogConfig config)
    : rank_(rank), hosts_(std::move(hosts)), config_(config), peers_(hosts_.size()) {
  for (int i = 0; i < std::ssize(peers_); ++i) {
    peers_[i].beat.rank = i;
  }
}

void Health::hear(const Heartbeat& beat) {
  Peer& peer = peers_.at(beat.rank);
  if (beat.progress != peer.beat.progress) {
    stillness_ = 0;
  }
  peer = {beat};
}

void Health::pass(double seconds) {
  stillness_ += seconds;
  for (Peer& peer : peers_) {
    peer.silence += seconds;
  }
}

std::optional<std::string> Health::verdict() const {
  const auto any = [&](auto test) {
    return std::ranges::any_of(peers_, [&](const Peer& peer) { return test(peer.beat); });
  };
  const bool cut_off = any([](const Heartbeat& beat) { return beat.cut_off; });
  const bool storing = any([](const Heartbeat& beat) {
    return beat.phase == Phase::saving || beat.phase == Phase::restoring;
  });
  const bool stalled = rank_ == 0 && config_.expects_progress &&
                       stillness_ >= config_.timeout + (storing ? kStorageSeconds : 0);
  if (auto silent = silent_rank(cut_off || stalled ? kBriefSilence : config_.timeout)) {
    return silent;
  }
  return stalled ? std::optional(stalled_rank()) : std::nullopt;
}

std::optional<std::string> Health::suspicion() const {
  return peers_[rank_].beat.stopping ? silent_rank(kBriefSilence) : std::nullopt;
}

std::optional<std::string> Health::silent_rank(double seconds) const {
  const Peer* worst = nullptr;
  for (int i = 0; i < (rank_ == 0 ? std::ssize(peers_) : 1); ++i) {
    const Peer& peer = peers_[i];
    if (i != rank_ && !peer.beat.last && (worst == nullptr || peer.silence > worst->silence)) {
      worst = &peer;
    }
  }
  if (worst == nullptr || worst->silence < seconds + (rank_ > 1 ? kDeference : 0)) {
    return std::nullopt;
  }
  return describe(worst->beat, fmt::format("has been silent for {:.0f} s, and was last heard of",
                                           worst->silence)) +
         ": it died, froze or lost the network; look at that node's logs and memory";
}

// The rank at fault is one that waits for no other, and the earliest of those.
std::string Health::stalled_rank() const {
  const auto innocence = [](const Peer& peer) {
    return std::tuple(peer.beat.waiting, peer.beat.phase != Phase::loading, peer.beat.step,
                      peer.beat.phase);
  };
  const auto [worst, best] = std::ranges::minmax(peers_, {}, innocence);
  const std::string symptom = fmt::format("has made no progress for {:.0f} s,", stillness_);
  const bool tied = peers_.size() > 1 && innocence(worst) == innocence(best);
  const char* suspect = worst.beat.phase == Phase::loading ? "the data's file system"
                        : tied ? "the network and the GPUs (NCCL_DEBUG=WARN shows more)"
                               : "that node's device and file systems";
  return fmt::format("{}{}; check {}, or raise --timeout", describe(worst.beat, symptom),
                     tied ? ", like all the other ranks" : "", suspect);
}

std::string Health::describe(const Heartbeat& beat, const std::string& symptom) const {
  return fmt::format("rank {} ({}) {} at step {}, in the phase '{}'", beat.rank, hosts_[beat.rank],
                     symptom, beat.step, name_of(beat.phase));
}

}  // namespace convoy
