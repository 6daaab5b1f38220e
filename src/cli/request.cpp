#include "cli/request.h"

#include <algorithm>

#include "base/text.h"

namespace convoy {
namespace {

using Words = std::vector<std::string>;

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "Convoy trains CNNs and ResNets on Slurm clusters, on GPUs or CPUs.\n\nCommands:\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:<16} {}\n", command.spec.name, command.spec.summary);
  }
  return text + "\n`convoy COMMAND --help` lists a command's options.\n";
}

bool asks_for_help(const std::string& word) {
  return word == "--help" || word == "-h" || word == "help";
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

void read_command(Request& request, Words arguments, const Environment& environment,
                  const std::string& version) {
  const std::vector<Command> commands = {
      pack_command(),   unpack_command(),     inspect_command(),      train_command(),
      eval_command(),   predict_command(),    report_command(),       plan_command(),
      doctor_command(), bench_step_command(), bench_loader_command(), bench_allreduce_command()};
  if (!arguments.empty() && arguments.front() == "--version") {
    request.answer = version;
    return;
  }
  if (!arguments.empty() && asks_for_help(arguments.front())) {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  if (!arguments.empty() && asks_for_help(arguments.back()) &&
      (arguments.size() == 1 || (arguments.size() == 2 && arguments.front() == "bench"))) {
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
  request.shared_folder = options.text_or("out", request.shared_folder);
  if (options.knows("timeout")) {
    request.launch = plan_launch(request.launch.identity, options, environment);
  }
}

}  // namespace

Request read_request(Words arguments, const Identity& identity, const Environment& environment,
                     const std::string& version) {
  Request request{.launch = {identity}};
  try {
    read_command(request, std::move(arguments), environment, version);
  } catch (const std::exception&) {
    request.mistake = std::current_exception();
  }
  // In a pod the variables reach every command, but only training has peers that wait for it.
  if (identity.launcher == Launcher::pod && !request.launch.patience.expects_progress) {
    request.launch.identity = {};
  }
  return request;
}

}  // namespace convoy
