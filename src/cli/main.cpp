// Forms the job, finds the command, and turns its outcome into one message and an exit status.
#include <algorithm>
#include <chrono>
#include <thread>

#include "base/text.h"
#include "cli/commands.h"
#include "comm/agreement.h"
#include "launch/bootstrap.h"

namespace convoy {
namespace {

using Words = std::vector<std::string>;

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

void dispatch(Job& job, Words arguments) {
  const std::vector<Command> commands = {pack_command(), train_command(), plan_command(),
                                         doctor_command(), bench_step_command()};
  const Command* command = nullptr;
  std::optional<Options> options;
  std::string answer;
  together(job.world, [&] {
    const std::string first = arguments.empty() ? "" : arguments[0];
    if (first == "--version") {
      answer = "convoy " CONVOY_VERSION " (back ends: " CONVOY_BACKENDS ")\n";
    } else if (first == "--help" || first == "-h" || first == "help") {
      answer = overview(commands);
    } else {
      command = &take_command(commands, arguments);
      options.emplace(command->spec, arguments, job.environment);
      answer = options->wants_help() ? options->help() : "";
    }
  });
  if (answer.empty() && options) {
    command->run(job, *options);
  } else if (job.world.is_root()) {
    fmt::print("{}", answer);
  }
}

int run_job(Job& job, const Words& arguments) {
  int status = 0;
  try {
    or_abort(job.world, [&] { dispatch(job, arguments); });
  } catch (const SharedError& error) {
    status = error.status();
    if (job.world.is_root()) {
      report(error);
    }
  }
  // A launcher may kill the rest as soon as one rank fails, so none leaves before rank 0 has
  // spoken.
  std::fflush(stdout);
  job.world.barrier();
  return status;
}

}  // namespace
}  // namespace convoy

int main(int argc, char** argv) {
  using namespace convoy;
  Identity identity;
  try {
    const Environment environment = Environment::of_process();
    identity = identify(environment);
    const std::unique_ptr<World> world = join_world(identity);
    Job job{environment, identity, *world};
    return run_job(job, {argv + 1, argv + argc});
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
