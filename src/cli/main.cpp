// Forms the job, runs the command, and turns its outcome into one message and an exit status.
#include <chrono>
#include <csignal>
#include <thread>

#include "base/messages.h"
#include "base/signals.h"
#include "cli/request.h"
#include "comm/agreement.h"
#include "commit.h"
#include "launch/bootstrap.h"
#include "launch/crash.h"
#include "launch/roll_call.h"
#include "launch/spawn.h"

namespace convoy {
namespace {

constexpr const char* kVersion = "convoy " CONVOY_VERSION " (back ends: " CONVOY_BACKENDS
                                 "; ranks meet by: " CONVOY_TRANSPORTS ")\n";

void dispatch(Job& job, Request& request) {
  together(job.world, [&] {
    if (request.mistake) {
      std::rethrow_exception(request.mistake);
    }
  });
  if (request.command && request.options) {
    request.command->run(job, *request.options);
  } else if (job.world.is_root()) {
    fmt::print("{}", request.answer);
  }
}

void run_job(Job& job, Request& request) {
  or_abort(job.world, [&] {
    try {
      dispatch(job, request);
    } catch (const SharedError& error) {
      job.status = error.status();
      if (job.world.is_root()) {
        print_error(error.what());
      }
    }
    // A launcher may kill the rest as soon as one rank fails, so none leaves before rank 0 has
    // spoken.
    std::fflush(stdout);
    job.world.activity().enter(Phase::finishing);
    job.world.barrier();
  });
}

int run_in_world(const Identity& identity, const Environment& environment, Request& request,
                 const Stopwatch& clock) {
  const double timeout = request.launch.patience.timeout;
  std::optional<Deadline> leaving;  // outlives the world
  // A rendezvous keeps its own time, and this is only for a call in it that never returns.
  std::optional<RollCall> roll_call(std::in_place, identity, environment, request.shared_folder,
                                    identity.uses_mpi() ? timeout : 3 * timeout + 10);
  const std::unique_ptr<World> world = join_world(identity, environment, timeout);
  const CrashReporter crash_reporter(identity.rank, world->activity());
  std::optional<Watchdog> watchdog;
  Job job{environment, identity, *world, clock, CONVOY_VERSION, CONVOY_COMMIT};
  or_abort(*world, [&] {
    watchdog.emplace(*world, request.launch.patience);
    roll_call.reset();
    job.local_rank = local_rank_in(*world, identity);
  });
  run_job(job, request);
  leaving.emplace(timeout, [status = job.status] { std::_Exit(status); });
  return job.status;
}

int run_rank(const Identity& identity, const Environment& environment, Request& request,
             const Stopwatch& clock) {
  if (!request.command || !request.command->stops_on_request) {
    release_stop_signals();
  }
  try {
    return run_in_world(identity, environment, request, clock);
  } catch (const SharedError& error) {
    // There is no world in which to wait for rank 0 to speak, so the others give it time to.
    identity.rank == 0 ? print_error(error.what())
                       : std::this_thread::sleep_for(std::chrono::seconds(2));
    return error.status();
  } catch (const std::exception& error) {
    print_error(fmt::format("{}: {}", rank_on_host(identity.rank), error.what()));
    return exit_status(error);
  }
}

int run_process(const std::vector<std::string>& arguments) {
  const Stopwatch clock;
  const Environment environment = Environment::of_process();
  Request request =
      read_request(arguments, identify(environment, host_name()), environment, kVersion);
  const LaunchPlan& launch = request.launch;
  if (launch.identity.rank < 0) {
    fmt::print(stderr, "TF_CONFIG makes this no chief or worker, so it has nothing to do\n");
    return 0;
  }
  const auto run = [&](const Identity& own) { return run_rank(own, environment, request, clock); };
  return launch.processes > 1 ? spawn_ranks(launch.identity, launch.processes, run)
                              : run(launch.identity);
}

// This runs before the libraries' own initialisation, which can take seconds on a cold network file
// system. A signal that comes then must not kill the rank.
[[gnu::section(".preinit_array"), gnu::used]] void (*const kHoldSignals)() = hold_stop_signals;

}  // namespace
}  // namespace convoy

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a file beyond `ulimit -f` is then a failed write like any other
  try {
    return convoy::run_process({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    convoy::print_error(error.what());
    return convoy::exit_status(error);
  }
}
