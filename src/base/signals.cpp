#include "base/signals.h"

#include <algorithm>
#include <csignal>
#include <utility>

namespace convoy {
namespace {

constexpr std::pair<int, const char*> kStopSignals[] = {
    {SIGTERM, "SIGTERM"}, {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}, {SIGINT, "SIGINT"}};

sigset_t stop_signals() {
  sigset_t set;
  ::sigemptyset(&set);
  for (const auto& [number, name] : kStopSignals) {
    ::sigaddset(&set, number);
  }
  return set;
}

void change_mask(int how) {
  const sigset_t set = stop_signals();
  ::pthread_sigmask(how, &set, nullptr);
}

}  // namespace

void hold_stop_signals() { change_mask(SIG_BLOCK); }

void release_stop_signals() { change_mask(SIG_UNBLOCK); }

const char* pending_stop_signal() {
  sigset_t pending;
  ::sigpending(&pending);
  for (const auto& [number, name] : kStopSignals) {
    if (::sigismember(&pending, number) == 1) {
      return name;
    }
  }
  return nullptr;
}

int take_stop_signal(double seconds) {
  const sigset_t set = stop_signals();
  const timespec wait{.tv_nsec = static_cast<long>(seconds * 1e9)};
  return std::max(::sigtimedwait(&set, nullptr, &wait), 0);
}

}  // namespace convoy
