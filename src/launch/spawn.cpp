#include "launch/spawn.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <set>
#include <system_error>

#include "base/error.h"
#include "base/signals.h"
#include "base/stopwatch.h"
#include "base/text.h"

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

Meeting private_meeting() {
  std::random_device random;
  Meeting meeting{.job = fmt::format("{} {}", ::getpid(), random()),
                  .secret = fmt::format("{} {} {} {}", random(), random(), random(), random())};
  meeting.ports = ports_for(meeting.job);
  return meeting;
}

}  // namespace

int gpus_of_task(const Environment& environment) {
  // An salloc shell has the job's variables, but is on a host without its GPUs.
  const std::optional<int> on_node = environment.integer("SLURM_GPUS_ON_NODE");
  if (!on_node) {
    return 1;
  }
  // sbatch and salloc set the second variable. srun sets the first, unless a node has one task.
  const std::string binding = environment.text("SLURMD_TRES_BIND");
  const std::string asked = binding.find("per_task:") != std::string::npos
                                ? binding
                                : environment.text("SLURM_GPUS_PER_TASK");
  if (const std::optional<int> gpus = parse_number<int>(asked.substr(asked.rfind(':') + 1))) {
    return std::max(std::min(*gpus, *on_node), 1);
  }
  const std::optional<int> tasks = environment.integer("SLURM_STEP_NUM_TASKS");
  return tasks && tasks == environment.integer("SLURM_STEP_NUM_NODES") ? std::max(*on_node, 1) : 1;
}

int spawn_ranks(const Identity& parent, int count,
                const std::function<int(const Identity&)>& rank) {
  Identity identity{.launcher = Launcher::nproc,
                    .size = parent.size * count,
                    .meeting = parent.size == 1 ? private_meeting() : parent.meeting};
  std::set<pid_t> children;
  for (int i = 0; i < count; ++i) {
    identity.rank = parent.rank * count + i;
    identity.local_rank =
        parent.local_rank ? std::optional(*parent.local_rank * count + i) : std::nullopt;
    children.insert(start_child([&] { return rank(identity); }));
  }
  return supervise(children);
}

int count_in_child(const std::function<int()>& count) {
  int report = 0;
  ::waitpid(start_child(count), &report, 0);
  return WIFEXITED(report) ? WEXITSTATUS(report) : 0;
}

}  // namespace convoy
