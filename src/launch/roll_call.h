// Ends a job whose ranks do not all turn up, and names those that are missing.
#pragma once

#include <optional>

#include "base/file.h"
#include "launch/environment.h"
#include "launch/identity.h"
#include "launch/watchdog.h"

namespace convoy {

// It lives while the world is being formed, when the ranks have no channel but a folder that they
// share. A rank that has waited for half of the timeout signs in there.
class RollCall {
 public:
  RollCall(const Identity& identity, const Environment& environment, const Path& folder,
           double timeout);
  RollCall(const RollCall&) = delete;
  RollCall& operator=(const RollCall&) = delete;
  ~RollCall();

 private:
  Path signature(int rank) const;
  void sign_in();
  void sign_out() const;
  [[noreturn]] void give_up() const;

  Identity identity_;
  Path folder_;
  double timeout_;
  bool signed_in_ = false;
  std::optional<Deadline> half_time_;
  Deadline full_time_;
};

}  // namespace convoy
