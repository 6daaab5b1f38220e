#include "base/signals.h"

#include <csignal>
#include <utility>

namespace convoy {
namespace {

constexpr std::pair<int, const char*> kStopSignals[] = {
    {SIGTERM, "SIGTERM"}, {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}, {SIGINT, "SIGINT"}};

void change_mask(int how) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const auto& [number, name] : kStopSignals) {
    ::sigaddset(&set, number);
  }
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

}  // namespace convoy
