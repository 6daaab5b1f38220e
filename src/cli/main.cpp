// Forms the job, runs the command, and turns its outcome into one message and an exit status.
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "base/agreement.h"
#include "base/signals.h"
#include "cli/command_line.h"
#include "cli/console.h"
#include "cli/crash.h"
#include "cli/output.h"
#include "cli/spawn.h"

namespace convoy {
namespace {

// It is read before the job is formed, since it says how to form it. A mistake in it is kept, to be
// reported afterwards, once for all ranks.
struct Request {
  LaunchPlan launch;
  std::optional<std::string> answer;  // if that is all that was asked for
  std::unique_ptr<Invocation> invocation;
  bool stops_on_request = false;
  std::exception_ptr mistake;
};

void read_command(Request& request, Words words, const Environment& environment, Console& console) {
  const Command command = take_command(words);
  Invocation& invocation = *(request.invocation = command.make());
  const auto options = parse_command_line(command, words, invocation);
  request.stops_on_request = command.stops_on_request;
  for (OptionBase* option : invocation.options()) {
    option->set_example(command.example);
  }
  const std::string timeout =
      options.contains("timeout") ? options.at("timeout") : environment.text("CONVOY_TIMEOUT");
  try {
    const double seconds = parse_duration(timeout).value_or(WatchdogConfig().timeout);
    const Deadline deadline(std::max(1.0, seconds), [&](bool stopped) {
      console.fatal(stopped ? kExitStopped : kExitFailed,
                    stopped
                        ? StoppedEarly().what()
                        : "reading the options takes too long; check the file system of --config",
                    [] {});
    });
    read_options(invocation, options, environment);
  } catch (const InputError&) {
    request.mistake = std::current_exception();
  }
  if (const LaunchOptions* launch = invocation.launch()) {
    request.launch = plan_launch(environment, *launch, [] { return count_in_child(count_gpus); });
  }
  if (const OptionBase* out = invocation.find("out"); out != nullptr && out->given()) {
    request.launch.session.shared_folder = out->text();
  }
}

Request read_request(const Words& words, const Environment& environment, Console& console) {
  Request request{plan_launch(environment)};
  try {
    request.answer = answer_question(words);
    if (!request.answer) {
      read_command(request, words, environment, console);
    }
  } catch (const std::exception&) {
    request.mistake = request.mistake ? request.mistake : std::current_exception();
  }
  return request;
}

int run_request(const Session& session, const Request& request, Console& console) try {
  together(session.world(), [&] {
    if (request.mistake) {
      std::rethrow_exception(request.mistake);
    }
  });
  if (request.answer) {
    print_result("{}", session.world().is_root() ? *request.answer : "");
    return 0;
  }
  return request.invocation->run(session);
} catch (const SharedError& error) {
  if (session.world().is_root()) {
    console.last_words(error.status(), error.what());
  }
  return error.status();
}

int run_rank(const SessionConfig& config, const Environment& environment, const Request& request,
             Console& console) try {
  if (!request.stops_on_request) {
    release_stop_signals();
  }
  Session session(console, environment, config);
  const CrashReporter crash_reporter(config.identity.rank, session.world().activity());
  int status = 0;
  or_abort(session.world(), [&] {
    status = run_request(session, request, console);
    // A launcher may kill the rest as soon as one rank fails, so none leaves before rank 0 has
    // spoken.
    flush_results();
    console.flush();
    session.finish(status);
  });
  return status;
} catch (const SharedError& error) {
  // There is no world in which to wait for rank 0 to speak, so the others give it time to.
  config.identity.rank == 0 ? console.last_words(error.status(), error.what())
                            : std::this_thread::sleep_for(std::chrono::seconds(2));
  return error.status();
} catch (const std::exception& error) {
  console.last_words(exit_status(error),
                     fmt::format("{}: {}", rank_on_host(config.identity.rank), error.what()));
  return exit_status(error);
}

int run_process(const Words& words, Console& console) {
  const Environment environment = Environment::of_process();
  const Request request = read_request(words, environment, console);
  const LaunchPlan& launch = request.launch;
  if (!launch.takes_part()) {
    console.info("TF_CONFIG makes this no chief or worker, so it has nothing to do");
    return 0;
  }
  if (launch.processes == 1) {
    return run_rank(launch.session, environment, request, console);
  }
  const std::vector<SessionConfig> ranks = launch.local_ranks();
  return run_in_children(launch.processes,
                         [&](int i) { return run_rank(ranks[i], environment, request, console); });
}

cpu_set_t first_affinity;

// This runs before the libraries' own initialisation, which can take seconds on a cold network file
// system. A signal that comes then must not kill the rank.
void before_libraries() {
  hold_stop_signals();
  ::sched_getaffinity(0, sizeof first_affinity, &first_affinity);
}
[[gnu::section(".preinit_array"), gnu::used]] void (*const kBeforeLibraries)() = before_libraries;

void prepare_process() {
  // Under OMP_PROC_BIND, OpenMP has bound this thread to one core, and all others would inherit
  // that.
  ::sched_setaffinity(0, sizeof first_affinity, &first_affinity);
  // A closed pipe, or a file beyond `ulimit -f`, is then a failed write like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A stream that is closed would lend its number to the next file. Writes to these fail.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) {
      ::open("/dev/null", O_RDONLY);
    }
  }
}

}  // namespace
}  // namespace convoy

int main(int argc, char** argv) {
  convoy::prepare_process();
  const bool events = argc > 1 && std::string_view(argv[1]) == "--events";
  convoy::Console console(events);
  try {
    return convoy::run_process({argv + (events ? 2 : 1), argv + argc}, console);
  } catch (const std::exception& error) {
    console.last_words(convoy::exit_status(error), error.what());
    return convoy::exit_status(error);
  }
}
