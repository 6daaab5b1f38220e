#include "run/spec/sources.h"

#include "base/error.h"
#include "base/text.h"
#include "run/spec/config_file.h"
#include "run/spec/expansion.h"
#include "run/spec/recipes.h"
#include "run/spec/suggestions.h"

namespace convoy {
namespace {

using Settings = std::map<std::string, Setting>;  // by key

std::string variable_name(const std::string& key) {
  std::string name = "CONVOY_" + key;
  std::ranges::transform(name, name.begin(),
                         [](char c) { return c == '-' ? '_' : std::toupper(c); });
  return name;
}

std::string expand_paths(Setting setting, const Environment& environment) {
  std::vector<std::string> paths = split(setting.text, "\n");
  for (std::string& path : paths) {
    setting.text = path;
    path = expand_path(setting, environment);
  }
  return join(paths, "\n");
}

Settings read_settings(OptionGroup& spec, const Path& path) {
  Settings settings;
  std::map<std::string, std::string> spellings;
  const bool is_a_runs =
      path.filename() == "config.toml" && path_exists(path.parent_path() / "metrics.jsonl");
  for (const auto& [key, value, where] : read_config_file(path)) {
    const OptionBase* option = spec.find(key);
    if (option == nullptr) {
      const std::string guess = suggest_option(spec, key, "");
      throw InputError("unknown option {}{}", where,
                       guess.empty() ? "; `convoy train --help` lists the options" : guess);
    }
    if (const auto [earlier, is_new] = spellings.emplace(option->key(), key); !is_new) {
      throw InputError("{} is the same option as {}; keep one", where, earlier->second);
    }
    settings[option->key()] = {value, is_a_runs ? Origin::record : Origin::file, where,
                               path.parent_path()};
  }
  return settings;
}

}  // namespace

// A rank with a bad value must still find the others, to tell them. So the rest is read too.
void read_options(OptionGroup& spec, const std::map<std::string, std::string>& arguments,
                  const Environment& environment) {
  Settings settings;
  for (const OptionBase* option : spec.options()) {
    const std::string& key = option->key();
    const std::string variable = variable_name(key);
    if (option->given()) {
      settings[key] = {option->text()};
    } else if (arguments.contains(key)) {
      settings[key] = {arguments.at(key), Origin::command_line, "--" + key};
    } else if (const std::string text = environment.text(variable); !text.empty()) {
      settings[key] = {text, Origin::variable, variable};
    }
  }
  if (settings.contains("config") && !settings["config"].text.empty()) {
    const Path file = find_config(expand_path(settings["config"], environment));
    for (const auto& [key, setting] : read_settings(spec, file)) {
      if (Setting& own = settings.try_emplace(key, setting).first->second;
          own.origin == Origin::variable && own.text != setting.text) {
        own.beats = setting.where;
      }
    }
    settings.erase("config");
    spec.find("config")->clear();
  }
  std::exception_ptr first_error;
  for (OptionBase* option : spec.options()) {
    try {
      if (!option->given() && settings.contains(option->key())) {
        Setting& setting = settings[option->key()];
        setting.text = option->info().is_path ? expand_paths(setting, environment) : setting.text;
        option->set(setting);
      }
    } catch (const InputError&) {
      first_error = first_error ? first_error : std::current_exception();
    }
  }
  if (first_error) {
    std::rethrow_exception(first_error);
  }
}

std::string as_toml(const OptionGroup& spec) {
  std::string toml;
  std::string group;
  for (const OptionBase* option : spec.options()) {
    const OptionInfo& info = option->info();
    if (std::exchange(group, info.group) != info.group) {
      toml += fmt::format("{}# {}\n", toml.empty() ? "" : "\n", group);
    }
    if (const std::string& text = option->text(); !text.empty()) {
      toml += fmt::format("{} = {}\n", info.key,
                          info.kind == ValueKind::text ? toml_quoted(text)
                          : info.kind == ValueKind::numbers || text.find(',') != std::string::npos
                              ? "[" + text + "]"
                              : text);
    }
  }
  return toml;
}

}  // namespace convoy
