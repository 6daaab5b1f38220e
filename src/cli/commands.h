// The commands: for each, a spec to fill from the command line, and what to do with it.
#pragma once

#include <memory>

#include "run/api/api.h"

namespace convoy {

using Words = std::vector<std::string>;

// One command's options and arguments.
class Invocation : public OptionGroup {
 public:
  Invocation() : OptionGroup(nullptr, "Output") {}
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  virtual ~Invocation() = default;

  // Null for a command that one rank does alone.
  virtual const LaunchOptions* launch() const = 0;
  // Every rank calls it. Returns the exit status; see base/agreement.h for how it should fail.
  virtual int run(const Session& session) = 0;

  bool wants_data() const { return data_format && **data_format; }

  Words arguments;
  std::optional<Flag> data_format;  // --json or --csv, if the command has one
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  Words positionals;  // required unless in brackets; a last one that ends in "..." may repeat
  std::function<std::unique_ptr<Invocation>()> make;
  bool stops_on_request = false;  // whether it heeds stop signals, which otherwise end it at once
};

std::vector<Command> all_commands();

// For `source <(convoy --completion)`.
std::string bash_completion();

}  // namespace convoy
