#include "run/launch/health.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/deadline.h"

namespace convoy {
namespace {

// Several beats. It is enough where something else has already gone wrong.
constexpr double kBriefSilence = 0.9;
// Rank 0 hears no more leaders' beats a second than this, until each beats only once.
constexpr double kMostBeats = 320;
// A rank whose superior is gone gives rank 0, or else rank 1, this long to say so.
constexpr double kDeference = 2;
// A job that is asked to stop, and cannot, says why before Slurm's usual half minute is up.
constexpr double kStopSeconds = 20;

// The rank at fault is one that waits for no other, and the earliest of those.
auto innocence(const Whereabouts& where) {
  return std::tuple(where.waiting, where.phase != Phase::loading, where.step, where.phase);
}

}  // namespace

Health::Health(int rank, const NodeMap& nodes, WatchdogConfig config)
    : rank_(rank), nodes_(nodes), config_(config), superior_(nodes.superior_of(rank)) {
  peers_[rank] = {{{.rank = rank}}};
  for (const int contact : contacts_of(rank, nodes)) {
    peers_[contact] = {{{.rank = contact}}};
  }
}

double Health::pace() const {
  return std::min(
      {static_cast<double>(nodes_.leaders().size()) / kMostBeats, 1.0, config_.timeout / 10});
}

double Health::brief_silence() const { return std::max(kBriefSilence, 3 * pace()); }

void Health::hear(const Heartbeat& beat) {
  Peer& peer = peers_.at(beat.sender.rank);
  if (beat.progress != peer.beat.progress) {
    stillness_ = 0;
  }
  peer = {beat};
}

void Health::pass(double seconds) {
  stillness_ += seconds;
  for (auto& [rank, peer] : peers_) {
    peer.silence += seconds;
  }
}

Heartbeat Health::summary() const {
  Heartbeat all = peers_.at(rank_).beat;
  for (const auto& [rank, peer] : peers_) {
    const Heartbeat& beat = peer.beat;
    if (rank == rank_ || rank == superior_) {
      continue;
    }
    all.progress += beat.progress;
    all.cut_off = all.cut_off || beat.cut_off;
    all.storing = all.storing || beat.storing;
    all.tied = all.tied && beat.tied && innocence(beat.suspect) == innocence(all.suspect);
    all.suspect = std::ranges::min(all.suspect, beat.suspect, {}, innocence);
    // Of a silent leader's ranks nothing new is known, so their silence does not grow with its own.
    for (const auto& [where, silence] :
         {std::pair{beat.sender, peer.silence}, {beat.quietest, beat.silence}}) {
      if (!beat.last && silence > all.silence) {
        all.quietest = where;
        all.silence = silence;
      }
    }
  }
  return all;
}

double Health::patience(const Heartbeat& all) const {
  const double usual = config_.timeout + (all.storing ? kStorageSeconds : 0);
  if (!all.stopping) {
    return usual;
  }
  const Phase phase = all.suspect.phase;
  return phase <= Phase::restoring                 ? std::min(usual, Deadline::kSecondsAfterStop)
         : phase == Phase::loading && !all.storing ? std::min(usual, kStopSeconds)
                                                   : usual;
}

std::optional<Failure> Health::verdict() const {
  const Heartbeat all = summary();
  const bool cut_off = all.cut_off || (rank_ != 0 && peers_.at(superior_).beat.cut_off);
  const bool stalled = rank_ == 0 && config_.expects_progress && stillness_ >= patience(all);
  const double silence = all.stopping ? std::min(config_.timeout, kStopSeconds) : config_.timeout;
  if (auto silent = silent_rank(cut_off || stalled ? brief_silence() : silence)) {
    if (cut_off) {
      silent->sick_rank.reset();  // a node that closes a dead process's connections is well
    }
    return silent;
  }
  if (stalled && all.stopping && all.suspect.phase <= Phase::restoring) {
    return Failure::of(StoppedEarly(), rank_);
  }
  return stalled ? std::optional(stalled_rank(all)) : std::nullopt;
}

std::optional<std::string> Health::suspicion() const {
  const Heartbeat& own = peers_.at(rank_).beat;
  const auto silent = own.stopping ? silent_rank(brief_silence()) : std::nullopt;
  if (!silent && own.stopping && own.sender.phase == Phase::saving &&
      stillness_ >= Deadline::kSecondsAfterStop) {
    return "the job cannot stop until its checkpoint is written, and the run's file system has "
           "stalled";
  }
  return silent ? std::optional(silent->message) : std::nullopt;
}

std::optional<Failure> Health::silent_rank(double seconds) const {
  const auto [where, silence] = [&] {
    if (rank_ == 0) {
      const Heartbeat all = summary();
      return std::pair(all.quietest, all.silence);
    }
    const Peer& superior = peers_.at(superior_);
    return std::pair(superior.beat.sender, superior.beat.last ? 0 : superior.silence);
  }();
  if (silence < seconds + (rank_ > 1 ? kDeference : 0)) {
    return std::nullopt;
  }
  const std::string symptom =
      fmt::format("has been silent for {:.0f} s, and was last heard of", silence);
  return Failure{kExitFailed,
                 describe(where, symptom) +
                     ": it died, froze or lost the network; look at that node's logs and memory",
                 where.rank};
}

Failure Health::stalled_rank(const Heartbeat& all) const {
  const std::string symptom = fmt::format("has made no progress for {:.0f} s,", stillness_);
  const bool tied = nodes_.ranks() > 1 && all.tied;
  const char* suspect = all.suspect.phase == Phase::loading ? "the data's file system"
                        : tied ? "the network and the GPUs (NCCL_DEBUG=WARN shows more)"
                               : "that node's device and file systems";
  return {kExitFailed,
          fmt::format("{}{}; check {}, or raise --timeout", describe(all.suspect, symptom),
                      tied ? ", like all the other ranks" : "", suspect),
          tied ? std::nullopt : std::optional(all.suspect.rank)};
}

std::string Health::describe(const Whereabouts& where, const std::string& symptom) const {
  return fmt::format("rank {} ({}) {} at step {}, in the phase '{}'", where.rank,
                     nodes_.hosts()[where.rank], symptom, where.step, name_of(where.phase));
}

}  // namespace convoy
