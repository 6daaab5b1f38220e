// An end to waits that nothing else watches.
#pragma once

#include <functional>
#include <thread>

#include "base/stopwatch.h"

namespace convoy {

// Sleeps for a tenth of a second, and returns the seconds that passed. Time for which the process
// was suspended does not count: a whole job may be, and nobody has hung then.
double rest(const std::stop_token& stop, Stopwatch& watch);

// Calls `expire` from another thread unless it is destroyed in time.
class Deadline {
 public:
  // What is left of any wait once a stop signal has come.
  static constexpr double kSecondsAfterStop = 4;

  // `stopped` is whether such a signal cut the time short.
  Deadline(double seconds, std::function<void(bool stopped)> expire);

 private:
  std::jthread thread_;
};

}  // namespace convoy
