#include "run/launch/health.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/deadline.h"

namespace convoy {
namespace {

// Several beats. It is enough where something else has already gone wrong.
constexpr double kBriefSilence = 0.9;
// When rank 0 is gone, the others give rank 1 this long to say so.
constexpr double kDeference = 2;
// A job that is asked to stop, and cannot, says why before Slurm's usual half minute is up.
constexpr double kStopSeconds = 20;

// The rank at fault is one that waits for no other, and the earliest of those.
auto innocence(const Heartbeat& beat) {
  return std::tuple(beat.waiting, beat.phase != Phase::loading, beat.step, beat.phase);
}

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

const Heartbeat& Health::most_suspect() const {
  return std::ranges::min_element(peers_, {}, [](const Peer& peer) { return innocence(peer.beat); })
      ->beat;
}

double Health::patience() const {
  const bool storing = std::ranges::any_of(peers_, [](const Peer& peer) {
    return peer.beat.phase == Phase::saving || peer.beat.phase == Phase::restoring;
  });
  const double usual = config_.timeout + (storing ? kStorageSeconds : 0);
  if (!peers_[rank_].beat.stopping) {
    return usual;
  }
  const Phase phase = most_suspect().phase;
  return phase <= Phase::restoring             ? std::min(usual, Deadline::kSecondsAfterStop)
         : phase == Phase::loading && !storing ? std::min(usual, kStopSeconds)
                                               : usual;
}

std::optional<Failure> Health::verdict() const {
  const bool cut_off =
      std::ranges::any_of(peers_, [](const Peer& peer) { return peer.beat.cut_off; });
  const bool stopping = peers_[rank_].beat.stopping;
  const bool stalled = rank_ == 0 && config_.expects_progress && stillness_ >= patience();
  const double silence = stopping ? std::min(config_.timeout, kStopSeconds) : config_.timeout;
  if (auto silent = silent_rank(cut_off || stalled ? kBriefSilence : silence)) {
    if (cut_off) {
      silent->sick_rank.reset();  // a node that closes a dead process's connections is well
    }
    return silent;
  }
  if (stalled && stopping && most_suspect().phase <= Phase::restoring) {
    return Failure::of(StoppedEarly(), rank_);
  }
  return stalled ? std::optional(stalled_rank()) : std::nullopt;
}

std::optional<std::string> Health::suspicion() const {
  const auto silent = peers_[rank_].beat.stopping ? silent_rank(kBriefSilence) : std::nullopt;
  if (!silent && peers_[rank_].beat.stopping && peers_[rank_].beat.phase == Phase::saving &&
      stillness_ >= Deadline::kSecondsAfterStop) {
    return "the job cannot stop until its checkpoint is written, and the run's file system has "
           "stalled";
  }
  return silent ? std::optional(silent->message) : std::nullopt;
}

std::optional<Failure> Health::silent_rank(double seconds) const {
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
  const std::string symptom =
      fmt::format("has been silent for {:.0f} s, and was last heard of", worst->silence);
  return Failure{kExitFailed,
                 describe(worst->beat, symptom) +
                     ": it died, froze or lost the network; look at that node's logs and memory",
                 worst->beat.rank};
}

Failure Health::stalled_rank() const {
  const Heartbeat& worst = most_suspect();
  const std::string symptom = fmt::format("has made no progress for {:.0f} s,", stillness_);
  const bool tied = peers_.size() > 1 && std::ranges::all_of(peers_, [&](const Peer& peer) {
                      return innocence(peer.beat) == innocence(worst);
                    });
  const char* suspect = worst.phase == Phase::loading ? "the data's file system"
                        : tied ? "the network and the GPUs (NCCL_DEBUG=WARN shows more)"
                               : "that node's device and file systems";
  return {kExitFailed,
          fmt::format("{}{}; check {}, or raise --timeout", describe(worst, symptom),
                      tied ? ", like all the other ranks" : "", suspect),
          tied ? std::nullopt : std::optional(worst.rank)};
}

std::string Health::describe(const Heartbeat& beat, const std::string& symptom) const {
  return fmt::format("rank {} ({}) {} at step {}, in the phase '{}'", beat.rank, hosts_[beat.rank],
                     symptom, beat.step, name_of(beat.phase));
}

}  // namespace convoy
