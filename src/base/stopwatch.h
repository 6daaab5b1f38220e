// Wall-clock intervals.
#pragma once

#include <chrono>
#include <utility>

namespace convoy {

class Stopwatch {
 public:
  // Seconds since the last lap, or since construction.
  double lap() {
    const Clock::time_point now = Clock::now();
    return std::chrono::duration<double>(now - std::exchange(start_, now)).count();
  }

  // The same, without starting a new lap.
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace convoy
