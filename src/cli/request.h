// What the command line asks for.
#pragma once

#include <exception>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/launch_options.h"

namespace convoy {

// It is read before the world is formed, since it says how to form it. A mistake in it is kept, to
// be reported afterwards, once for all ranks.
struct Request {
  std::optional<Command> command;  // none if `answer` is all that was asked for
  std::optional<Options> options;
  std::string answer;
  std::exception_ptr mistake;
  LaunchPlan launch;
  Path shared_folder = "/tmp";  // as far as the ranks have one
};

Request read_request(std::vector<std::string> arguments, const Identity& identity,
                     const Environment& environment, const std::string& version);

}  // namespace convoy
