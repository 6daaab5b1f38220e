// The command line's syntax: spellings, cxxopts, and --help.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/options.h"

namespace convoy {

struct CommandLine {
  std::map<std::string, std::string> options;
  std::vector<std::string> positionals;
  bool wants_help = false;
};

CommandLine parse_command_line(const CommandSpec& command, std::vector<std::string> arguments);

std::string help_text(const CommandSpec& command);

// The option that `spelling` stands for: underscores are hyphens, and PyTorch job files' names
// work. Null if there is none.
const OptionSpec* find_option(const CommandSpec& command, std::string spelling);

// The end of a message about an unknown option.
std::string suggest_option(const CommandSpec& command, const std::string& spelling,
                           const char* prefix);

}  // namespace convoy
