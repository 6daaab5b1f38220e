#include "kernels/cpu/crowding.h"

#include <fcntl.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace convoy::kernels::cpu {
namespace {

constexpr double kWindowSeconds = 0.04;
constexpr double kCrowdedSeconds = 3;
constexpr double kBearableShare = 0.25;  // a busy neighbour takes a half

}  // namespace

Crowding::Crowding(int threads) : threads_(threads) {
  find_threads();
  longest_queueing();
}

void Crowding::find_threads() {
#pragma omp parallel num_threads(threads_.size())
  if (Thread& thread = threads_[omp_get_thread_num()]; thread.is_lost) {
    ::close(thread.statistics);
    thread = {::open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC), 0, false};
  }
}

Crowding::~Crowding() {
  for (const Thread& thread : threads_) {
    ::close(thread.statistics);
  }
}

// The second number is the nanoseconds for which the thread was ready to run, and did not.
double Crowding::longest_queueing() {
  double longest = 0;
  for (Thread& thread : threads_) {
    std::array<char, 64> text{};
    const bool read = ::pread(thread.statistics, text.data(), text.size() - 1, 0) > 0;
    thread.is_lost = !read && errno == ESRCH;
    if (const char* second = std::strchr(text.data(), ' '); read && second != nullptr) {
      const double queued = 1e-9 * std::strtod(second, nullptr);
      longest = std::max(longest, queued - std::exchange(thread.queued, queued));
    }
  }
  if (std::ranges::any_of(threads_, &Thread::is_lost)) {
    find_threads();
  }
  return longest;
}

bool Crowding::is_crowded() {
  if (watch_.seconds() >= (crowded_ ? kCrowdedSeconds : kWindowSeconds)) {
    const double share = longest_queueing() / watch_.lap();
    if (!crowded_) {
      bad_looks_ = share > kBearableShare ? std::min(bad_looks_ + 1, 2) : 0;
    }
    crowded_ = !crowded_ && bad_looks_ == 2;  // one may be a checkpoint being written
  }
  return crowded_;
}

}  // namespace convoy::kernels::cpu
