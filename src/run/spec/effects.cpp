#include "run/spec/effects.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"

namespace convoy {
namespace {

// A file may list every option at its default, and a script may turn one off.
bool asks_for_something(const OptionBase& option) {
  const OptionInfo& info = option.info();
  if (option.text() == info.rules.off) {
    return false;
  }
  if (option.text() == "0" || option.text() == "false") {
    return option.text() != info.fallback;
  }
  const auto numbers = [](const std::string& text) {
    std::vector<std::optional<double>> all;
    std::ranges::transform(split(text, kListSeparators), std::back_inserter(all),
                           parse_number<double>);
    return all;
  };
  const bool is_default = info.kind == ValueKind::number || info.kind == ValueKind::numbers
                              ? numbers(option.text()) == numbers(info.fallback)
                              : option.text() == info.fallback;
  return !option.text().empty() && (!is_default || option.setting().origin > Origin::file);
}

const OptionBase& option_called(const OptionGroup& spec, const std::string& key) {
  const std::vector<const OptionBase*> all = spec.options();
  return **std::ranges::find(all, key, &OptionBase::key);
}

void require_effect(const OptionGroup& spec, const OptionBase& option) {
  const std::string_view needs = option.info().rules.needs;
  const std::vector<std::string> words = split(needs, "!=,");
  const OptionBase& other = option_called(spec, words.front());
  const std::string& where = option.setting().where;
  if (!is_meant_with(option, other)) {
    return;
  }
  if (needs.starts_with('!')) {
    for (const std::string& key : words) {
      if (option_called(spec, key).given()) {
        throw InputError("{} has no effect with --{}; leave one of them out", where, key);
      }
    }
  } else if (const std::span values = std::span(words).subspan(1);
             needs.find('=') != std::string_view::npos) {
    if (std::ranges::count(values, other.text()) == 0) {
      throw InputError("{0} has no effect with --{1} {2}; leave it out, or add --{1} {3}", where,
                       other.key(), other.text(), fmt::join(values, " or "));
    }
  } else if (std::ranges::none_of(
                 words, [&](const std::string& key) { return option_called(spec, key).given(); })) {
    throw InputError("{} is for weights that are trained already; leave it out, or add --{}", where,
                     fmt::join(words, " or --"));
  }
}

}  // namespace

bool is_meant_with(const OptionBase& option, const OptionBase& other) {
  const Origin origin = option.setting().origin;
  return origin > Origin::record && origin >= other.setting().origin;
}

void require_effects(const OptionGroup& spec, const std::map<std::string, std::string>& earlier) {
  for (const OptionBase* option : spec.options()) {
    const auto before = earlier.find(option->key());
    const bool stays = before != earlier.end() && before->second == option->text();
    if (*option->info().rules.needs != '\0' && asks_for_something(*option) && !stays) {
      require_effect(spec, *option);
    }
  }
}

}  // namespace convoy
