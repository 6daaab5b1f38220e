#include "cli/crash.h"

#include <execinfo.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/agreement.h"

namespace convoy {
namespace {

constexpr int kCrashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

// A signal handler has no arguments of its own, and may not allocate.
struct CrashContext {
  std::string who;
  const Activity* activity = nullptr;
  std::atomic_flag speaking;
  std::array<void*, 64> frames{};
  std::array<char, 1 << 16> stack{};  // for when the main thread's has overflowed
} context;

void report(int signal) {
  ::alarm(10);  // unwinding can block on a lock that the crash left taken
  while (context.speaking.test_and_set()) {
    ::pause();
  }
  std::array<char, 512> line{};
  const char* end =
      fmt::format_to_n(line.data(), line.size(),
                       "convoy: error: {} crashed with signal {}, at step {}, in the phase '{}'; "
                       "please report this stack trace:\n",
                       context.who, signal, context.activity->step.load(),
                       name_of(context.activity->phase))
          .out;
  std::ignore = ::write(context.activity->trial, line.data(), end - line.data());
  const int depth = ::backtrace(context.frames.data(), context.frames.size());
  for (const int descriptor : {context.activity->log.load(), STDERR_FILENO}) {
    if (::write(descriptor, line.data(), end - line.data()) > 0) {
      ::backtrace_symbols_fd(context.frames.data(), depth, descriptor);
    }
  }
  ::signal(signal, SIG_DFL);
  ::raise(signal);
}

}  // namespace

CrashReporter::CrashReporter(int rank, const Activity& activity) {
  context.who = rank_on_host(rank);
  context.activity = &activity;
  ::backtrace(context.frames.data(), 1);  // the first call loads a library
  const stack_t stack{.ss_sp = context.stack.data(), .ss_size = context.stack.size()};
  ::sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = report;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : kCrashes) {
    ::sigaction(signal, &action, nullptr);
  }
}

CrashReporter::~CrashReporter() {
  for (const int signal : kCrashes) {
    ::signal(signal, SIG_DFL);
  }
}

}  // namespace convoy
