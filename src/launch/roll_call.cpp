#include "launch/roll_call.h"

#include <fmt/ranges.h>

#include <chrono>
#include <fstream>

#include "base/messages.h"
#include "comm/agreement.h"

namespace convoy {

RollCall::RollCall(const Identity& identity, const Environment& environment, const Path& folder,
                   double timeout)
    : identity_(identity),
      folder_(folder / fmt::format(".waiting-{:x}",
                                   std::hash<std::string>{}(environment.text("PMIX_NAMESPACE")))),
      timeout_(timeout),
      half_time_(std::in_place, timeout / 2, [this] { sign_in(); }),
      full_time_(timeout, [this] { give_up(); }) {}

RollCall::~RollCall() {
  half_time_.reset();
  if (signed_in_) {
    sign_out();
  }
}

Path RollCall::signature(int rank) const { return folder_ / std::to_string(rank); }

void RollCall::sign_in() {
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  signed_in_ = std::ofstream(signature(identity_.rank)).good();
}

void RollCall::sign_out() const {
  std::error_code ignored;
  std::filesystem::remove(signature(identity_.rank), ignored);
  std::filesystem::remove(folder_, ignored);
}

void RollCall::give_up() const {
  std::vector<int> missing;
  int speaker = identity_.rank;
  for (int rank = 0; rank < identity_.size; ++rank) {
    if (std::error_code ignored; std::filesystem::exists(signature(rank), ignored)) {
      speaker = std::min(speaker, rank);
    } else if (rank != identity_.rank) {
      missing.push_back(rank);
    }
  }
  if (speaker == identity_.rank) {
    const std::string finding =
        missing.empty()
            ? "all have started, but cannot reach each other; check the network and its firewall"
            : fmt::format("there is no sign of rank {}; look at its node and its messages",
                          fmt::join(missing, ", rank "));
    print_error(
        fmt::format("{}: waited {:.0f} s for the others, at step 0, in the phase 'start-up': {}, "
                    "or raise --timeout",
                    rank_on_host(identity_.rank), timeout_, finding));
  }
  // The first rank to leave may take the others with it, before they have looked or spoken.
  std::this_thread::sleep_for(std::chrono::seconds(2));
  sign_out();
  std::_Exit(kExitFailed);
}

}  // namespace convoy
