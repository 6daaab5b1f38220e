// Reads a command line as the program does, with all of its values, and runs nothing.
#include "cli/command_line.h"

int main(int argc, char** argv) try {
  convoy::Words words(argv + 1, argv + argc);
  const convoy::Command command = convoy::take_command(words);
  const auto invocation = command.make();
  auto options = convoy::parse_command_line(command, words, *invocation);
  if (options["config"].find_first_of("./") != std::string::npos || options["config"].empty()) {
    options.erase("config");  // a user's file, and not a recipe's name
  }
  convoy::read_options(*invocation, options);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
