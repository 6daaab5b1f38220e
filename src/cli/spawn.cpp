#include "cli/spawn.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <system_error>

#include "base/error.h"
#include "base/signals.h"
#include "base/stopwatch.h"

namespace convoy {
namespace {

// For the other ranks to say what happened to one that has failed.
constexpr double kLastWordsSeconds = 5;

pid_t start_child(const std::function<int()>& work) {
  std::signal(SIGCHLD, SIG_DFL);  // where it is ignored, no status can be collected
  std::fflush(nullptr);
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) {
    throw Error("cannot start a process: {}; lower --nproc",
                std::generic_category().message(errno));
  }
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::exit(::getppid() == parent ? work() : kExitFailed);
  }
  return child;
}

int status_of(int report) {
  return WIFEXITED(report) ? WEXITSTATUS(report) : 128 + WTERMSIG(report);
}

void signal_all(const std::set<pid_t>& children, int signal) {
  for (const pid_t child : children) {
    ::kill(child, signal);
  }
}

int supervise(std::set<pid_t> children) {
  int status = 0;
  Stopwatch since_failure;
  while (!children.empty()) {
    if (const int signal = take_stop_signal(0.02); signal != 0) {
      signal_all(children, signal);
    }
    int report = 0;
    if (children.erase(::waitpid(-1, &report, WNOHANG)) > 0 && status == 0) {
      status = status_of(report);
      since_failure.lap();
    }
    if (status != 0 && status != kExitStopped && since_failure.seconds() > kLastWordsSeconds) {
      signal_all(children, SIGKILL);
    }
  }
  return status;
}

}  // namespace

int run_in_children(int count, const std::function<int(int)>& work) {
  std::set<pid_t> children;
  for (int i = 0; i < count; ++i) {
    children.insert(start_child([&] { return work(i); }));
  }
  return supervise(children);
}

int count_in_child(const std::function<int()>& count) {
  int report = 0;
  ::waitpid(start_child(count), &report, 0);
  return WIFEXITED(report) ? WEXITSTATUS(report) : 0;
}

}  // namespace convoy
