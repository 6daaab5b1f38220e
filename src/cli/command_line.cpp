#include "cli/command_line.h"

#define CXXOPTS_NO_REGEX  // <regex> takes long to compile, and overflows the stack on long values
#include <cxxopts.hpp>

#include "base/error.h"

namespace convoy {
namespace {

constexpr const char* kPositional = "positional-argument";

// The key comes first, and is what --help shows.
Words spellings_of(const OptionBase& option) {
  return split(option.key() + "," + option.info().rules.alias, ",");
}

cxxopts::Options make_parser(const Command& command, const Invocation& invocation) {
  cxxopts::Options parser("convoy " + command.name, command.summary + "\n");
  parser.set_width(100).allow_unrecognised_options().positional_help("");
  const char* options = invocation.options().empty() ? "" : " [OPTION...]";
  parser.custom_help(std::string(trimmed(join(command.positionals, " ") + options)));
  for (const OptionBase* option : invocation.options()) {
    const OptionInfo& info = option->info();
    const std::string spellings = join(spellings_of(*option), ",");
    if (info.kind == ValueKind::flag) {
      parser.add_options(info.group)(spellings, info.help);
    } else {
      parser.add_options(info.group)(
          spellings,
          info.fallback.empty() ? info.help
                                : fmt::format("{} (default: {})", info.help, info.fallback),
          cxxopts::value<std::string>(), info.placeholder);
    }
  }
  parser.add_options()(kPositional, "", cxxopts::value<Words>());
  parser.parse_positional(kPositional);
  return parser;
}

std::string help_text(const Command& command) {
  const std::unique_ptr<Invocation> invocation = command.make();
  Words groups;
  for (const OptionBase* option : invocation->options()) {
    if (std::ranges::count(groups, option->info().group) == 0) {
      groups.push_back(option->info().group);
    }
  }
  return fmt::format("{}\nExample:\n  {}\n", make_parser(command, *invocation).help(groups),
                     command.example);
}

std::string overview() {
  std::string text =
      "Convoy trains CNNs and ResNets on Slurm clusters, on GPUs or CPUs.\n\nCommands:\n";
  for (const Command& command : all_commands()) {
    text += fmt::format("  {:<16} {}\n", command.name, command.summary);
  }
  return text +
         "\n`convoy COMMAND --help` lists a command's options.\nIn bash, `source <(convoy "
         "--completion)` makes Tab complete them.\n";
}

bool is_numbers(const std::string& word) {
  return std::ranges::all_of(split(word, kListSeparators), [](const std::string& piece) {
    return parse_number<double>(piece).has_value();
  });
}

// Underscores in an option's name become hyphens, and a space keeps cxxopts from taking a negative
// number for options.
std::string for_cxxopts(std::string word) {
  if (word.starts_with("--")) {
    std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
  }
  return word.starts_with('-') && is_numbers(word) ? " " + word : word;
}

[[noreturn]] void throw_without_value(Invocation& invocation, const std::string& spelling) {
  throw InputError("--{0} needs a value: --{0} {1}", spelling,
                   invocation.find(spelling)->info().placeholder);
}

// `start` may be only the start of the word: cxxopts takes -lr apart.
[[noreturn]] void throw_unknown(const Command& command, const Words& words,
                                const std::string& start, Invocation& invocation) {
  const auto whole = std::ranges::find_if(
      words, [&](const std::string& word) { return for_cxxopts(word).starts_with(start); });
  const std::string& word = whole != words.end() ? *whole : start;
  const std::string typed = word.substr(0, word.find('='));
  const std::string guess =
      suggest_option(invocation, typed.substr(typed.starts_with("--") ? 2 : 1), "--");
  throw InputError(
      "unknown option {}{}", typed,
      guess.empty() ? fmt::format("; `convoy {} --help` lists the options", command.name) : guess);
}

cxxopts::ParseResult run_parser(const Command& command, const Words& words,
                                Invocation& invocation) try {
  Words prepared(words.size());
  std::ranges::transform(words, prepared.begin(), for_cxxopts);
  std::vector<const char*> argv = {"convoy"};
  std::ranges::transform(prepared, std::back_inserter(argv), &std::string::c_str);
  auto result = make_parser(command, invocation).parse(static_cast<int>(argv.size()), argv.data());
  if (!result.unmatched().empty()) {
    throw_unknown(command, words, result.unmatched().front(), invocation);
  }
  return result;
} catch (const cxxopts::exceptions::missing_argument&) {
  throw_without_value(invocation, words.back().substr(2));
} catch (const cxxopts::exceptions::exception& error) {
  throw InputError("{}; `convoy {} --help` lists the options", error.what(), command.name);
}

void count_arguments(const Command& command, const Words& arguments) {
  const Words& wanted = command.positionals;
  if (arguments.size() > wanted.size() &&
      (wanted.empty() || wanted.back().find("...") == std::string::npos)) {
    throw InputError("unexpected argument '{}'; for example: {}", arguments[wanted.size()],
                     command.example);
  }
  if (arguments.size() < wanted.size() && !wanted[arguments.size()].starts_with('[')) {
    throw InputError("{} is missing; for example: {}", wanted[arguments.size()], command.example);
  }
}

}  // namespace

Command take_command(Words& words) {
  Words names;
  for (const Command& command : all_commands()) {
    const Words own = split(command.name, " ");
    if (words.size() >= own.size() && std::equal(own.begin(), own.end(), words.begin())) {
      words.erase(words.begin(), words.begin() + std::ssize(own));
      return command;
    }
    names.push_back(command.name);
  }
  throw InputError(
      "{}; choose one of {}, or see `convoy --help`",
      words.empty() ? "no command given" : fmt::format("unknown command '{}'", words[0]),
      join(names, ", "));
}

std::map<std::string, std::string> parse_command_line(const Command& command, const Words& words,
                                                      Invocation& invocation) {
  const auto is_word = [&](const std::string& text) {
    return std::ranges::count(words, text, for_cxxopts) > 0;
  };
  const cxxopts::ParseResult result = run_parser(command, words, invocation);
  std::map<std::string, std::string> options;
  std::string* open_list = nullptr;  // a list may be separate words, as with Python's argparse
  for (const cxxopts::KeyValue& parsed : result.arguments()) {
    const std::string& raw = parsed.value();
    const std::string value =
        raw.starts_with(" -") && std::ranges::count(words, raw.substr(1)) > 0 ? raw.substr(1) : raw;
    if (const OptionBase* option = invocation.find(parsed.key())) {
      if (raw.starts_with("--") && is_word(raw)) {
        throw_without_value(invocation, parsed.key());
      }
      std::string& text = options[option->key()];
      text = option->info().rules.accumulates && !text.empty()
                 ? fmt::format("{}{}{}", text, option->info().separator(), value)
                 : value;
      open_list =
          option->info().kind == ValueKind::numbers &&
                  std::ranges::any_of(spellings_of(*option),
                                      [&](const std::string& name) { return is_word("--" + name); })
              ? &text
              : nullptr;
    } else if (open_list != nullptr && (command.positionals.empty() || is_numbers(value))) {
      *open_list += "," + value;
    } else if (raw.starts_with('-') && raw.size() > 1) {
      throw_unknown(command, words, raw, invocation);
    } else {
      invocation.arguments.push_back(value);
      open_list = nullptr;
    }
  }
  count_arguments(command, invocation.arguments);
  return options;
}

std::optional<std::string> answer_question(Words words) {
  const std::string first = words.empty() ? "" : words.front();
  if (const BuildInfo build = build_info(); first == "--version") {
    return fmt::format("convoy {} (back ends: {}; ranks meet by: {})\n", build.version,
                       build.backends, build.transports);
  }
  if (first == "--completion") {
    return bash_completion();
  }
  if (first == "--python-keywords") {
    return python_keywords(build_info().version);
  }
  const bool by_name = first == "help" || words == Words{"bench", "help"};
  if (std::erase_if(words, [&](const std::string& word) {
        return word == "--help" || word == "-h" || (by_name && word == "help");
      }) == 0) {
    return std::nullopt;
  }
  return words.empty() || words == Words{"bench"} ? overview() : help_text(take_command(words));
}

}  // namespace convoy
