#include "run/launch/startup_timeout.h"

#include <chrono>
#include <set>

#include "base/agreement.h"

namespace convoy {

StartupTimeout::StartupTimeout(const Identity& identity, const Environment& environment,
                               const Path& folder, double timeout, Logger& logger)
    : logger_(logger),
      identity_(identity),
      folder_(folder / fmt::format(".waiting-{:x}", std::hash<std::string>{}(
                                                        environment.text("PMIX_NAMESPACE") +
                                                        environment.text("SLURM_RESTART_COUNT")))),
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

// The first to ask gets it, and so does a rank that has no folder to ask in. Rank 0 has a start.
bool StartupTimeout::take_the_floor() {
  std::this_thread::sleep_for(std::chrono::seconds(identity_.rank == 0 ? 0 : 1));
  has_floor_ =
      ::mkdir((folder_ / kFloor).c_str(), S_IRWXU) == 0 || errno != EEXIST || identity_.rank == 0;
  return has_floor_;
}

void StartupTimeout::sign_out() const {
  if (has_floor_) {
    ::rmdir((folder_ / kFloor).c_str());
  }
  ::rmdir(signature(identity_.rank).c_str());
  ::rmdir(folder_.c_str());
}

std::vector<int> StartupTimeout::missing_ranks() const {
  std::set<Path> present;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error), end; entry != end;
       entry.increment(error)) {
    present.insert(entry->path());
  }
  std::vector<int> missing;
  for (int rank = 0; rank < identity_.size; ++rank) {
    if (rank != identity_.rank && !present.contains(signature(rank))) {
      missing.push_back(rank);
    }
  }
  return missing;
}

void StartupTimeout::leave() const {
  logger_.fatal(kExitStopped, StoppedEarly().what(), [this] { sign_out(); });
}

void StartupTimeout::give_up() {
  std::string message;
  if (take_the_floor()) {
    const std::vector<int> missing = missing_ranks();
    const std::string finding =
        missing.empty()
            ? "all have started, but cannot reach each other; check the network and its firewall"
            : fmt::format("there is no sign of {}; look at its node and its messages",
                          list_ranks(missing));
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
