// The last words of a process that crashes.
#pragma once

#include "base/activity.h"

namespace convoy {

// While it lives, a crash prints rank, host, step, phase and a stack trace, and then takes its
// course. There is one at a time, made after MPI has installed its own handlers.
class CrashReporter {
 public:
  CrashReporter(int rank, const Activity& activity);
  CrashReporter(const CrashReporter&) = delete;
  CrashReporter& operator=(const CrashReporter&) = delete;
  ~CrashReporter();
};

}  // namespace convoy
