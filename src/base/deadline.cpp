#include "base/deadline.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "base/signals.h"

namespace convoy {

double rest(const std::stop_token& stop, Stopwatch& watch) {
  std::mutex mutex;
  std::condition_variable stopped;  // condition_variable_any would allocate
  const std::stop_callback wake(stop, [&] {
    const std::scoped_lock lock(mutex);
    stopped.notify_one();
  });
  std::unique_lock lock(mutex);
  stopped.wait_for(lock, std::chrono::milliseconds(100), [&] { return stop.stop_requested(); });
  return std::min(watch.lap(), 0.3);
}

Deadline::Deadline(double seconds, std::function<void(bool stopped)> expire)
    : thread_([seconds, expire = std::move(expire)](const std::stop_token& stop) {
        Stopwatch clock;
        for (double left = seconds; !stop.stop_requested(); left -= rest(stop, clock)) {
          const bool stopped = pending_stop_signal() != nullptr;
          left = stopped ? std::min(left, kSecondsAfterStop) : left;
          if (left <= 0) {
            expire(stopped);
            return;
          }
        }
      }) {}

}  // namespace convoy
