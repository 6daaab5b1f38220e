// Threads that share out loops on cores which something else is using too.
//
// An OpenMP region ends when every thread has been through it. A thread that has lost its core for
// a time slice therefore holds up the rest, which spin meanwhile. Here the caller waits only for
// ranges that have been begun, and lends its own core to a thread that was cut off in one.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <vector>

#include "kernels/cpu/parallel.h"

namespace convoy::kernels::cpu {

// One thread makes all the calls, and counts among the `threads`.
class Crew {
 public:
  explicit Crew(int threads);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { dismiss(); }

  bool is_mustered() const { return mustered_; }
  // While the crew stands, OpenMP counts more threads than CPUs, and so its own stop spinning. That
  // is what oneDNN's loops need.
  void muster();
  void dismiss();

  void run(std::int64_t count, detail::RangeFunction function, const void* context);

 private:
  struct Helper {
    pthread_t thread{};
    clockid_t clock{};
    std::atomic<bool> working = false;
    std::atomic<bool> moved = false;  // to the caller's CPU
    double seconds = 0;               // on its clock, when the caller last looked
  };
  static constexpr int kDismissed = -1;

  void help(Helper& helper);
  bool run_one_range();
  void leave_the_callers_cpu() const;
  void lend_cpu_to_a_stalled_helper();

  std::vector<Helper> helpers_;
  cpu_set_t allowed_{};
  pthread_t leader_{};
  bool mustered_ = false;

  std::int64_t count_ = 0;
  detail::RangeFunction function_ = nullptr;
  const void* context_ = nullptr;
  std::atomic<int> callers_cpu_ = -1;
  std::atomic<int> unclaimed_ = 0;  // ranges
  std::atomic<int> unfinished_ = 0;
};

}  // namespace convoy::kernels::cpu
