#include "kernels/cpu/crew.h"

#include <omp.h>

#include <algorithm>

#include "base/stopwatch.h"

namespace convoy::kernels::cpu {
namespace {

constexpr double kSpinSeconds = 200e-6;  // bridges the gap between two loops
constexpr double kLookSeconds = 30e-6;

double seconds_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

template <class Condition>
void spin_until(double seconds, const Condition& condition) {
  for (const Stopwatch watch; !condition() && watch.seconds() < seconds;) {
  }
}

}  // namespace

Crew::Crew(int threads) : helpers_(threads - 1) {
  ::sched_getaffinity(0, sizeof allowed_, &allowed_);
}

void Crew::muster() {
  const auto lead = [](void* self) -> void* {
    Crew& crew = *static_cast<Crew*>(self);
    const auto helpers = static_cast<int>(crew.helpers_.size());
    // Idle ones make up OpenMP's count, unless that takes too many.
    const int enough = std::max(helpers, omp_get_num_procs() - helpers + 1);
#pragma omp parallel num_threads(enough <= 2 * helpers + 3 ? enough : helpers)
    if (omp_get_thread_num() < helpers) {
      crew.help(crew.helpers_[omp_get_thread_num()]);
    }
    return nullptr;
  };
  unclaimed_ = 0;
  mustered_ = ::pthread_create(&leader_, nullptr, lead, this) == 0;
}

void Crew::dismiss() {
  if (mustered_) {
    unclaimed_ = kDismissed;
    unclaimed_.notify_all();
    ::pthread_join(leader_, nullptr);
    mustered_ = false;
  }
}

void Crew::help(Helper& helper) {
  helper.thread = ::pthread_self();
  ::pthread_getcpuclockid(helper.thread, &helper.clock);
  while (unclaimed_ != kDismissed) {
    if (helper.moved.exchange(false) || ::sched_getcpu() == callers_cpu_) {
      leave_the_callers_cpu();
    }
    helper.working = true;
    while (run_one_range()) {
    }
    helper.working = false;
    helper.working.notify_one();
    spin_until(helper.moved ? 0 : kSpinSeconds, [&] { return unclaimed_ != 0; });
    unclaimed_.wait(0);
  }
}

// The kernel would leave two of our threads on one core, and the other program alone on the next.
void Crew::leave_the_callers_cpu() const {
  cpu_set_t others = allowed_;
  CPU_CLR(callers_cpu_, &others);
  ::sched_setaffinity(0, sizeof others, &others);
  ::sched_setaffinity(0, sizeof allowed_, &allowed_);
}

bool Crew::run_one_range() {
  int left = unclaimed_;
  while (left > 0 && !unclaimed_.compare_exchange_weak(left, left - 1)) {
  }
  if (left <= 0) {
    return false;
  }
  const std::int64_t ranges = std::ssize(helpers_) + 1;
  function_(context_, count_ * (ranges - left) / ranges, count_ * (ranges - left + 1) / ranges);
  --unfinished_;
  return true;
}

void Crew::lend_cpu_to_a_stalled_helper() {
  for (Helper& helper : helpers_) {
    helper.seconds = helper.working ? seconds_on(helper.clock) : -1;
  }
  spin_until(kLookSeconds, [&] { return unfinished_ == 0; });
  for (Helper& helper : helpers_) {
    if (unfinished_ > 0 && helper.working && seconds_on(helper.clock) == helper.seconds) {
      cpu_set_t own{};
      CPU_SET(::sched_getcpu(), &own);
      ::pthread_setaffinity_np(helper.thread, sizeof own, &own);
      helper.moved = true;
      helper.working.wait(true);
      return;
    }
  }
}

void Crew::run(std::int64_t count, detail::RangeFunction function, const void* context) {
  count_ = count;
  function_ = function;
  context_ = context;
  callers_cpu_ = ::sched_getcpu();
  unfinished_ = static_cast<int>(helpers_.size()) + 1;
  unclaimed_ = unfinished_.load();
  unclaimed_.notify_all();
  while (run_one_range()) {
  }
  while (unfinished_ > 0) {
    lend_cpu_to_a_stalled_helper();
  }
}

}  // namespace convoy::kernels::cpu
