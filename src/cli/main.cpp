// Forms the job, finds the command, and turns its outcome into one message and an exit status.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

#include "base/signals.h"
#include "base/text.h"
#include "cli/commands.h"
#include "comm/agreement.h"
#include "launch/bootstrap.h"
#include "launch/crash.h"
#include "launch/roll_call.h"

namespace convoy {
namespace {

using Words = std::vector<std::string>;

constexpr double kShortestTimeout = 1;  // several of the watchdog's beats

void report(const std::exception& error) {
  fmt::print(stderr, "convoy: error: {}\n", error.what());
}

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "Convoy trains CNNs and ResNets on Slurm clusters, on GPUs or CPUs.\n\nCommands:\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:<12} {}\n", command.spec.name, command.spec.summary);
  }
  return text + "\n`convoy COMMAND --help` lists a command's options.\n";
}

// Takes the command's name, which may be two words, off the front of `arguments`.
const Command& take_command(const std::vector<Command>& commands, Words& arguments) {
  Words names;
  for (const Command& command : commands) {
    const Words words = split(command.spec.name, " ");
    if (arguments.size() >= words.size() &&
        std::equal(words.begin(), words.end(), arguments.begin())) {
      arguments.erase(arguments.begin(), arguments.begin() + std::ssize(words));
      return command;
    }
    names.push_back(command.spec.name);
  }
  throw InputError(
      "{}; choose one of {}, or see `convoy --help`",
      arguments.empty() ? "no command given" : fmt::format("unknown command '{}'", arguments[0]),
      join(names, ", "));
}

// What the command line asks for. It is read before the world is formed, since the timeout holds
// for that too, but a mistake in it is reported afterwards, once for all ranks.
struct Request {
  std::optional<Command> command;  // none if `answer` is all that was asked for
  std::optional<Options> options;
  std::string answer;
  std::exception_ptr mistake;
  Patience patience{.expects_progress = false};
  Path shared_folder = "/tmp";
};

void read_request(Request& request, Words arguments, const Environment& environment) {
  const std::vector<Command> commands = {pack_command(), train_command(), plan_command(),
                                         doctor_command(), bench_step_command()};
  const std::string first = arguments.empty() ? "" : arguments[0];
  if (first == "--version") {
    request.answer = "convoy " CONVOY_VERSION " (back ends: " CONVOY_BACKENDS ")\n";
    return;
  }
  if (first == "--help" || first == "-h" || first == "help") {
    request.answer = overview(commands);
    return;
  }
  const Command& command = take_command(commands, arguments);
  const Options& options = request.options.emplace(command.spec, arguments, environment);
  if (options.wants_help()) {
    request.answer = options.help();
    return;
  }
  request.command = command;
  if (options.knows("timeout")) {
    const double timeout = options.seconds("timeout");
    if (timeout < kShortestTimeout) {
      throw InputError("--timeout must be at least {} s", kShortestTimeout);
    }
    // The rest is for the launcher to end the job in.
    request.patience = {.timeout = timeout - std::min(timeout / 10, 10.0)};
  }
  if (options.given("out")) {
    request.shared_folder = options.text("out");
  }
}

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
        report(error);
      }
    }
    // A launcher may kill the rest as soon as one rank fails, so none leaves before rank 0 has
    // spoken.
    std::fflush(stdout);
    job.world.activity().enter(Phase::finishing);
    job.world.barrier();
  });
}

int run_process(const Environment& environment, const Identity& identity, const Words& arguments) {
  const Stopwatch clock;
  Request request;
  try {
    read_request(request, arguments, environment);
  } catch (const std::exception&) {
    request.mistake = std::current_exception();
  }
  if (!request.command || !request.command->stops_on_request) {
    release_stop_signals();
  }
  const double timeout = request.patience.timeout;

  std::optional<Deadline> leaving;  // outlives the world
  std::optional<RollCall> roll_call(std::in_place, identity, environment, request.shared_folder,
                                    timeout);
  const std::unique_ptr<World> world = join_world(identity);
  const CrashReporter crash_reporter(identity.rank, world->activity());
  const Watchdog watchdog(*world, request.patience);
  roll_call.reset();

  Job job{environment, identity, *world, clock};
  run_job(job, request);
  leaving.emplace(timeout, [status = job.status] { std::_Exit(status); });
  return job.status;
}

// This runs before the libraries' own initialisation, which can take seconds on a cold network file
// system. A signal that comes then must not kill the rank.
[[gnu::section(".preinit_array"), gnu::used]] void (*const kHoldSignals)() = hold_stop_signals;

}  // namespace
}  // namespace convoy

int main(int argc, char** argv) {
  using namespace convoy;
  std::signal(SIGXFSZ, SIG_IGN);  // a file beyond `ulimit -f` is then a failed write like any other
  Identity identity;
  try {
    const Environment environment = Environment::of_process();
    identity = identify(environment);
    return run_process(environment, identity, {argv + 1, argv + argc});
  } catch (const std::exception& error) {
    // There is no world in which to agree. Rank 0 speaks, and the others give it time to.
    if (identity.rank == 0) {
      report(error);
    } else {
      std::this_thread::sleep_for(std::chrono::seconds(2));
    }
    return exit_status(error);
  }
}
