// The command line's words, as cxxopts parses them, and --help.
#pragma once

#include "cli/commands.h"

namespace convoy {

// Takes the command's name, which may be two words, off the front of `words`.
Command take_command(Words& words);

// Sets the invocation's arguments, and returns the text of each option that is given, by key.
std::map<std::string, std::string> parse_command_line(const Command& command, const Words& words,
                                                      Invocation& invocation);

// The answer, if the words ask for help, the version or the completion script.
std::optional<std::string> answer_question(Words words);

}  // namespace convoy
