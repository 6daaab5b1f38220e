#include "run/launch/startup_timeout.h"

#include <fmt/ranges.h>

#include <chrono>

#include "base/agreement.h"

namespace convoy {

StartupTimeout::StartupTimeout(const Identity& identity, const Environment& environment,
                               const Path& folder, double timeout, Logger& logger)
    : logger_(logger),
      identity_(identity),
      folder_(folder / fmt::format(".waiting-{:x}",
                                   std::hash<std::string>{}(environment.text("PMIX_NAMESPACE")))),
      timeout_(timeout),
      half_time_(std::in_place, timeout / 2,
                 [this](bool stopped) {
                   if (!stopped) {
                     sign_in();
                   }
                 }),
      full_time_(timeout, [this](bool stopped) { stopped ? leave() : give_up(); }) {}

StartupTimeout::~StartupTimeout() {
  half_time_.reset();
  if (signed_in_) {
    sign_out();
  }
}

Path StartupTimeout::signature(int rank) const { return folder_ / std::to_string(rank); }

void StartupTimeout::sign_in() {
  std::error_code ignored;
  signed_in_ = std::filesystem::create_directories(signature(identity_.rank), ignored);
}

void StartupTimeout::sign_out() const {
  std::error_code ignored;
  std::filesystem::remove(signature(identity_.rank), ignored);
  std::filesystem::remove(folder_, ignored);
}

void StartupTimeout::leave() const {
  logger_.fatal(kExitStopped, StoppedEarly().what(), [this] { sign_out(); });
}

void StartupTimeout::give_up() const {
  std::vector<int> missing;
  int speaker = identity_.rank;
  for (int rank = 0; rank < identity_.size; ++rank) {
    if (std::error_code ignored; std::filesystem::exists(signature(rank), ignored)) {
      speaker = std::min(speaker, rank);
    } else if (rank != identity_.rank) {
      missing.push_back(rank);
    }
  }
  std::string message;
  if (speaker == identity_.rank) {
    const std::string finding =
        missing.empty()
            ? "all have started, but cannot reach each other; check the network and its firewall"
            : fmt::format("there is no sign of rank {}; look at its node and its messages",
                          fmt::join(missing, ", rank "));
    message = fmt::format(
        "{}: waited {:.0f} s for the others, at step 0, in the phase 'start-up': {}, "
        "or raise --timeout",
        rank_on_host(identity_.rank), timeout_, finding);
  }
  logger_.fatal(kExitFailed, message, [this] {
    // The first rank to leave may take the others with it, before they have looked or spoken.
    std::this_thread::sleep_for(std::chrono::seconds(2));
    sign_out();
  });
}

}  // namespace convoy
