#include "run/setup/pack_choices.h"

#include "base/stopwatch.h"
#include "base/text.h"
#include "run/setup/pack_settings.h"
#include "run/spec/config_file.h"

namespace convoy {
namespace {

constexpr double kPatience = 20;  // seconds
constexpr std::size_t kMostCommands = 8;
constexpr int kMostQuestions = 4;  // that follow from one another

std::string as_word(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./,=:+@").find(letter) != std::string_view::npos;
  });
  return is_plain && !text.empty() ? text : shell_quoted(text);
}

std::string command_of(const PackSpec& spec) {
  const auto path = [](const Path& own) {
    return as_word((own.string().starts_with('-') ? "./" : "") + own.string());
  };
  std::string line = fmt::format("convoy pack {} {}", path(spec.source), path(spec.folder));
  for (const OptionBase* option : spec.options()) {
    const ValueKind kind = option->info().kind;
    std::string text = option->text();
    if (kind == ValueKind::numbers) {
      std::erase(text, ' ');
    }
    if (option->given() && kind != ValueKind::flag) {
      line +=
          fmt::format(" --{}{}{}", option->key(), text.starts_with('-') ? "=" : " ", as_word(text));
    } else if (option->given() && text == "true") {
      line += " --" + option->key();
    }
  }
  return line;
}

std::string as_keyword(std::string key, const std::string& value) {
  std::ranges::replace(key, '-', '_');
  return fmt::format("{}={}", key, value == "true" ? "True" : toml_quoted(value));
}

// A stream cannot be read again, so its choices are not tried.
std::string keywords_for(const Ambiguity& ambiguity) {
  std::string text;
  for (const Choice& choice : ambiguity.choices) {
    std::vector<std::string> keywords;
    keywords.reserve(choice.options.size());
    for (const auto& [key, value] : choice.options) {
      keywords.push_back(as_keyword(key, value));
    }
    text += "\n" + printable(fmt::format("  {}    # {}", join(keywords, ", "), choice.meaning));
  }
  return text.empty() ? "" : "; give convoy.pack one of these:" + text;
}

PackSpec with_choice(PackSpec spec, const Choice& choice) {
  spec.source = choice.source.empty() ? spec.source : Path(choice.source);
  for (const auto& [key, value] : choice.options) {
    OptionBase& option = *spec.find(key);
    const bool adds = option.info().rules.accumulates && !option.text().empty();
    option.set({adds ? fmt::format("{},{}", option.text(), value) : value, Origin::command_line});
  }
  return spec;
}

bool only_accepts_labels(const Choice& choice) {
  return std::ranges::all_of(choice.options,
                             [](const auto& option) {
                               return option.first == "accept" && option.second != "unlisted";
                             }) &&
         !choice.options.empty();
}

class Trials {
 public:
  Trials(double seconds, const std::function<void()>& tick) : spent_(seconds), tick_(tick) {}

  void follow(const Ambiguity& ambiguity, const PackSpec& spec, const std::string& meaning,
              int depth) {
    for (const Choice& choice : ambiguity.choices) {
      // A guess that leads to doubtful labels is no reading.
      if (lines.size() < kMostCommands && (depth == 0 || !only_accepts_labels(choice))) {
        try_out(spec, choice, meaning.empty() ? choice.meaning : meaning + "; " + choice.meaning,
                depth);
      }
    }
  }

  std::vector<std::string> lines;

 private:
  void try_out(const PackSpec& before, const Choice& choice, const std::string& meaning,
               int depth) try {
    const PackSpec spec = with_choice(before, choice);
    const std::string command = command_of(spec);
    if (!tried_.insert(command).second) {
      return;
    }
    try {
      if (spent_ + since_.seconds() < kPatience) {
        read(spec);
      }
      lines.push_back(printable(fmt::format("  {}    # {}", command, meaning)));
    } catch (const Ambiguity& next) {
      if (depth < kMostQuestions) {
        follow(next, spec, meaning, depth + 1);
      }
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it is no reading
  }

  void read(const PackSpec& spec) const {
    ImportOptions import = import_options(spec);
    import.scratch = scratch_for(spec.folder);
    import.tick = tick_;
    const Source source = import_source(spec.source, import);
    require_effects(spec, source);
    PackListener listener{[&](auto...) { tick_(); }};
    const PackOptions options = pack_options(spec);
    if (!check_labels_early(source, options, listener)) {
      throw Ambiguity({{"without its bad samples", {{"skip-bad", "true"}}}}, "some are bad");
    }
  }

  double spent_;
  Stopwatch since_;
  const std::function<void()>& tick_;
  std::set<std::string> tried_;
};

}  // namespace

std::string python_for(const ForeignSource& source, const PackSpec& spec) {
  std::vector<std::string> arguments = {
      toml_quoted(spec.source.string()),
      toml_quoted(spec.folder.empty() ? "shards" : spec.folder.string())};
  for (const OptionBase* option : spec.options()) {
    if (option->given() && option->text() != option->info().fallback) {
      arguments.push_back(as_keyword(option->key(), option->text()));
    }
  }
  return fmt::format(
      "; with convoy-train{} installed, run in Python:\n  import convoy\n  convoy.pack({})",
      *source.extra == '\0' ? "" : fmt::format("[{}]", source.extra), join(arguments, ", "));
}

std::string commands_for(const Ambiguity& ambiguity, const PackSpec& spec, double seconds,
                         const std::function<void()>& tick) {
  if (spec.source == kStream) {
    return keywords_for(ambiguity);
  }
  Trials trials(seconds, tick);
  trials.follow(ambiguity, spec, "", 0);
  const bool has_remedy = std::string_view(ambiguity.what()).find("; ") != std::string_view::npos;
  if (trials.lines.empty()) {
    return has_remedy ? "" : "; `convoy pack --help` has the options that settle it";
  }
  return fmt::format("{} run{}:\n{}", has_remedy ? ", or" : ";",
                     trials.lines.size() > 1 ? " one of these" : "", join(trials.lines, "\n"));
}

}  // namespace convoy
