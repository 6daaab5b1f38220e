// Ends a job whose ranks do not all turn up, and names those that are missing. A stop signal
// ends the wait too.
#pragma once

#include <optional>

#include "base/deadline.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/logger.h"
#include "run/launch/identity.h"
#include "run/launch/watchdog.h"

namespace convoy {

// It lives while the world is being formed, when the ranks have no channel but a folder that they
// share. A rank that has waited for half of the timeout signs in there. At its end each rank
// asks once for the floor, and the one that gets it lists the folder and speaks.
class StartupTimeout {
 public:
  StartupTimeout(const Identity& identity, const Environment& environment, const Path& folder,
                 double timeout, Logger& logger);
  StartupTimeout(const StartupTimeout&) = delete;
  StartupTimeout& operator=(const StartupTimeout&) = delete;
  ~StartupTimeout();

 private:
  static constexpr const char* kFloor = "floor";

  Path signature(int rank) const;
  void sign_in();
  bool take_the_floor();
  void sign_out() const;
  std::vector<int> missing_ranks() const;
  void leave() const;
  void give_up();

  Logger& logger_;
  Identity identity_;
  Path folder_;
  double timeout_;
  bool signed_in_ = false;
  std::atomic<bool> has_floor_ = false;
  std::optional<Deadline> half_time_;
  Deadline full_time_;
};

}  // namespace convoy
