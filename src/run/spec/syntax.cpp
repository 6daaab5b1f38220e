#include "run/spec/syntax.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "compiler/lower/rewrites.h"

namespace convoy::syntax {
namespace {

using Text = const std::string&;

constexpr int kMostProcesses = 255;

std::string describe(const Bounds& bounds) {
  std::string text =
      fmt::format("{} {}", bounds.excludes_lowest ? "above" : "of at least", bounds.lowest);
  if (bounds.highest < kNotNegative.highest) {
    text +=
        fmt::format(" and {} {}", bounds.excludes_highest ? "below" : "at most", bounds.highest);
  }
  return text;
}

template <class T>
std::string plainly(const T& value) {
  return fmt::format("{}", value);
}

template <class T>
Syntax<T> whole_number(T lowest, T highest) {
  const auto parse = [=](Text text, Text where) {
    const std::optional<T> value = parse_number<T>(text);
    if (!value || *value < lowest || *value > highest) {
      throw InputError("{} is '{}'; give a whole number from {} to {}", where, text, lowest,
                       highest);
    }
    return *value;
  };
  return {ValueKind::number, parse, plainly<T>};
}

}  // namespace

std::size_t index_among(const std::vector<std::string>& names, Text text, Text where) {
  const auto found = std::ranges::find(names, lower_case(text));
  if (found == names.end()) {
    throw InputError("{} is '{}'; choose one of {}", where, text, join(names, ", "));
  }
  return found - names.begin();
}

Syntax<std::string> one_word_of(const std::vector<std::string>& names) {
  return {ValueKind::text,
          [=](Text text, Text where) { return names[index_among(names, text, where)]; },
          plainly<std::string>, names};
}

Syntax<bool> flag() {
  const auto parse = [](Text text, Text where) {
    return index_among({"false", "true", "0", "1", "no", "yes"}, text, where) % 2 == 1;
  };
  return {ValueKind::flag, parse, plainly<bool>};
}

Syntax<int> integer(int lowest, int highest) { return whole_number(lowest, highest); }

Syntax<std::int64_t> long_integer(std::int64_t lowest, std::int64_t highest) {
  return whole_number(lowest, highest);
}

Syntax<double> number(Bounds bounds) {
  const auto parse = [=](Text text, Text where) {
    const double value = parse_number<double>(text).value_or(std::nan(""));
    const bool above = bounds.excludes_lowest ? value > bounds.lowest : value >= bounds.lowest;
    const bool below = bounds.excludes_highest ? value < bounds.highest : value <= bounds.highest;
    if (!above || !below) {
      throw InputError("{} is '{}'; give a finite number {}", where, text, describe(bounds));
    }
    if (value != 0 && std::abs(value) < kSmallestNumber) {
      throw InputError("{} is '{}', too near to 0 to compute with; give at least {}", where, text,
                       kSmallestNumber);
    }
    return value + 0.0;  // which is not -0
  };
  return {ValueKind::number, parse, plainly<double>};
}

Syntax<std::vector<double>> numbers(Bounds bounds) {
  const auto parse = [=](Text text, Text where) {
    std::vector<double> all;
    for (const std::string& piece : split(text, kListSeparators)) {
      all.push_back(number(bounds).parse(piece, "a value of " + where));
    }
    return all;
  };
  return {ValueKind::numbers, parse,
          [](const std::vector<double>& all) { return fmt::to_string(fmt::join(all, ", ")); }};
}

Syntax<std::string> text() {
  return {ValueKind::text, [](Text text, Text /*where*/) { return text; }, plainly<std::string>};
}

Syntax<Path> path() {
  return {ValueKind::text,
          [](Text text, Text /*where*/) { return Path(text); },
          [](const Path& value) { return value.string(); },
          {},
          true};
}

Syntax<std::vector<std::string>> paths() {
  return {ValueKind::text,
          [](Text text, Text /*where*/) { return split(text, "\n"); },
          [](const std::vector<std::string>& all) { return join(all, "\n"); },
          {},
          true};
}

Syntax<std::string> name_or_path() {
  Syntax<std::string> syntax = text();
  syntax.is_path = true;
  return syntax;
}

Syntax<std::vector<std::string>> words() {
  return {ValueKind::text, [](Text text, Text /*where*/) { return split(text, ", "); },
          [](const std::vector<std::string>& all) { return join(all, ","); }};
}

Syntax<std::vector<std::string>> phrases() {
  return {ValueKind::text, [](Text text, Text /*where*/) { return split(text, ","); },
          words().print};
}

Syntax<double> seconds() {
  const auto parse = [](Text text, Text where) {
    const double value = parse_duration(text).value_or(0);
    if (!(value >= kSmallestNumber && value <= kLongestTime)) {
      throw InputError(
          "{} is '{}'; give a time such as 90s, 10m, 1.5h or 12:00:00, of at most 1e9 s", where,
          text);
    }
    return value;
  };
  return {ValueKind::text, parse, plainly<double>};
}

Syntax<StepsOrTime> steps_or_time() {
  const auto parse = [](Text text, Text where) {
    return parse_number<double>(text)
               ? StepsOrTime{.steps = long_integer(1, kLongestRun).parse(text, where)}
               : StepsOrTime{.seconds = seconds().parse(text, where)};
  };
  return {ValueKind::text, parse, [](const StepsOrTime& value) {
            return value.steps > 0 ? plainly(value.steps) : plainly(value.seconds) + "s";
          }};
}

Syntax<StepsOrEpochs> steps_or_epochs() {
  const auto parse = [](Text text, Text where) {
    const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    const std::string unit = text.substr(digits);
    const StepsOrEpochs value{parse_number<std::int64_t>(text.substr(0, digits)).value_or(0),
                              unit == "epoch" || unit == "epochs"};
    if (value.count < 1 || value.count > kLongestRun || (!unit.empty() && !value.in_epochs)) {
      throw InputError("{} is '{}'; give steps, such as 5000, or epochs, such as 10epochs", where,
                       text);
    }
    return value;
  };
  return {ValueKind::text, parse, [](const StepsOrEpochs& value) {
            return plainly(value.count) + (value.in_epochs ? "epochs" : "");
          }};
}

Syntax<ClassWeights> class_weights() {
  const auto parse = [](Text text, Text where) {
    return text.find_first_of("0123456789") == std::string::npos
               ? ClassWeights{.balanced = lower_case(text) == "balanced"}
               : ClassWeights{.by_class = numbers({1e-12, 1e12}).parse(text, where)};
  };
  return {ValueKind::text, parse, [](const ClassWeights& value) {
            return value.balanced ? "balanced" : fmt::to_string(fmt::join(value.by_class, ","));
          }};
}

Syntax<int> processes() {
  const auto parse = [](Text text, Text where) {
    return text == "gpu" ? kOneForEachGpu : integer(1, kMostProcesses).parse(text, where);
  };
  return {ValueKind::text, parse,
          [](int count) { return count == kOneForEachGpu ? "gpu" : plainly(count); }};
}

Syntax<std::vector<std::string>> engines() {
  const auto parse = [](Text text, Text where) {
    constexpr std::string_view kKinds[] = {"forward", "dgrad",     "wgrad",
                                           "fused",   "layernorm", "dlayernorm"};
    std::vector<std::string> names = rewrite_names();
    names.emplace_back(kEpilogueEngine);
    std::vector<std::string> all;
    for (const std::string& word : split(lower_case(text), ", ")) {
      const std::vector<std::string> parts = split(word, "-");
      if (std::ranges::count(names, word) > 0) {
        all.push_back(word);
        continue;
      }
      const auto index = parts.size() == 2 ? parse_number<unsigned>(parts[1]) : std::nullopt;
      if ((!index && (parts.size() != 2 || parts[1] != "depthwise")) ||
          std::ranges::count(kKinds, parts[0]) == 0) {
        throw InputError(
            "{} has '{}'; name an engine as the log does: forward-N, dgrad-N, wgrad-N, fused-N, "
            "layernorm-N or dlayernorm-N, where N is a number or depthwise, or one of {}",
            where, printable(word), join(names, ", "));
      }
      all.push_back(index ? fmt::format("{}-{}", parts[0], *index) : word);
    }
    std::ranges::sort(all);
    return all;
  };
  return {ValueKind::text, parse, words().print};
}

Syntax<std::string> encoding() {
  const auto parse = [](Text text, Text where) {
    if (!is_encoding(text)) {
      throw InputError(
          "{} is '{}'; give a name that `iconv -l` lists, such as windows-1252 or shift_jis", where,
          printable(text));
    }
    return text;
  };
  return {ValueKind::text, parse, plainly<std::string>};
}

}  // namespace convoy::syntax
