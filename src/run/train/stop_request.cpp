#include "run/train/stop_request.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/signals.h"

namespace convoy {
namespace {

// A margin for what cannot be timed beforehand, such as the first save and the launcher's exit.
double deadline_for(double limit) { return limit - std::min(limit / 10, 60.0); }

}  // namespace

StopRequest::StopRequest(const RankConfig& rank, World& world)
    : world_(world),
      clock_(rank.clock),
      deadline_(deadline_for(rank.time_limit.value_or(std::numeric_limits<double>::max()))) {}

bool StopRequest::is_known(double seconds_needed) {
  out_of_time_ = out_of_time_ || clock_.seconds() + seconds_needed >= deadline_;
  if (out_of_time_ || world_.activity().asked_to_stop || pending_stop_signal() != nullptr) {
    world_.activity().stopping = true;  // the watchdog tells the others
  }
  return world_.activity().stopping;
}

std::optional<std::string> StopRequest::agree(double seconds_needed) {
  is_known(seconds_needed);
  std::string own = out_of_time_ ? "the time limit is near" : "";
  if (world_.activity().asked_to_stop) {
    own = fmt::format("rank {} was asked to stop", world_.rank());
  }
  if (const char* signal = pending_stop_signal()) {
    own = fmt::format("rank {} received {}", world_.rank(), signal);
  }
  const std::vector<std::string> reasons = world_.gather(own);
  const auto first = std::ranges::find_if_not(reasons, &std::string::empty);
  return first == reasons.end() ? std::nullopt : std::optional(*first);
}

}  // namespace convoy
