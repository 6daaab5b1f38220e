// The script with which bash completes commands, options and their values.
#include <set>

#include "cli/commands.h"

namespace convoy {
namespace {

// Where it offers nothing, bash completes the names of files.
constexpr const char* kScript = R"(_convoy() {{
    local command=${{COMP_WORDS[1]}} word=${{COMP_WORDS[COMP_CWORD]}} option=${{COMP_WORDS[COMP_CWORD - 1]}} offers=
    [[ $command != bench ]] || command+=" ${{COMP_WORDS[2]-}}"
    # bash makes a word of the = in --option=value.
    [[ $option != = ]] || option=${{COMP_WORDS[COMP_CWORD - 2]}}
    [[ $word != = ]] || word=
    if ((COMP_CWORD == 1)); then
        offers="{} --help --version"
    elif ((COMP_CWORD == 2)) && [[ $option == bench ]]; then
        offers="{}"
    else
        case "$command,${{option//_/-}},$word" in
{}        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word")
}}
complete -o default -F _convoy convoy
)";

}  // namespace

std::string bash_completion() {
  std::set<std::string> names[2];  // first words, and second ones
  std::string cases;
  const auto offer = [&](const std::string& pattern, const Words& offers) {
    cases += fmt::format("            {}) offers=\"{}\" ;;\n", pattern, join(offers, " "));
  };
  for (const Command& command : all_commands()) {
    for (int at = 0; const std::string& word : split(command.name, " ")) {
      names[at++].insert(word);
    }
    const std::unique_ptr<Invocation> invocation = command.make();
    Words options = {"--help"};
    for (const OptionBase* option : invocation->options()) {
      options.push_back("--" + option->key());
      if (const Words& choices = option->info().choices; !choices.empty()) {
        offer(fmt::format("\"{0},{1},\"[!-]* | \"{0},{1},\"", command.name, options.back()),
              choices);
      }
    }
    offer(fmt::format("\"{}\",*,-*", command.name), options);
  }
  offer("*,--model,* | model,model,*", model_names());
  const auto line = [](const auto& words) { return join(Words(words.begin(), words.end()), " "); };
  return fmt::format(kScript, line(names[0]), line(names[1]), cases);
}

}  // namespace convoy
