// The types that an option can have: how each is read from text, checked, and written back.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "base/file.h"

namespace convoy {

// As TOML has it.
enum class ValueKind : std::uint8_t { flag, number, numbers, text };

template <class T>
struct Syntax {
  ValueKind kind;
  // Throws an InputError that starts with `where`, such as "--lr" or "lr in run.toml, line 3".
  std::function<T(const std::string& text, const std::string& where)> parse;
  std::function<std::string(const T&)> print;
  std::vector<std::string> choices;  // empty unless it takes these alone
  bool is_path = false;
};

struct Bounds {
  double lowest = 0;
  double highest = std::numeric_limits<float>::max();
  bool excludes_lowest = false;
  bool excludes_highest = false;
};
// Whatever the bounds: nearer to zero, products of a number vanish in fp32, and its inverse
// overflows.
inline constexpr double kSmallestNumber = 1e-30;
inline constexpr double kLongestTime = 1e9;  // seconds, which are 31 years

inline constexpr Bounds kNotNegative{};
inline constexpr Bounds kPositive{.excludes_lowest = true};
inline constexpr Bounds kUpToOne{.highest = 1};
inline constexpr Bounds kBelowOne{.highest = 1, .excludes_highest = true};
inline constexpr Bounds kPositiveUpToOne{.highest = 1, .excludes_lowest = true};

// A number of steps, or else a time.
struct StepsOrTime {
  std::int64_t steps = 0;
  double seconds = 0;
};

struct StepsOrEpochs {
  std::int64_t count = 0;
  bool in_epochs = false;
};

// With neither, it was some other word.
struct ClassWeights {
  bool balanced = false;
  std::vector<double> by_class;
};

inline constexpr std::int64_t kLongestRun = 1'000'000'000;
inline constexpr int kOneForEachGpu = 0;  // as a number of processes

// Of a list, as people type one and as Python prints one.
inline constexpr std::string_view kListSeparators = ", []()";

namespace syntax {

Syntax<bool> flag();
Syntax<int> integer(int lowest, int highest);
Syntax<std::int64_t> long_integer(std::int64_t lowest, std::int64_t highest);
Syntax<double> number(Bounds bounds);
Syntax<std::vector<double>> numbers(Bounds bounds);
Syntax<std::string> text();
Syntax<Path> path();
// One a line.
Syntax<std::vector<std::string>> paths();
Syntax<std::string> name_or_path();
Syntax<std::vector<std::string>> words();
// Cut at commas alone.
Syntax<std::vector<std::string>> phrases();
Syntax<double> seconds();  // 90, 10m, 1:30:00 and so on

Syntax<StepsOrTime> steps_or_time();
Syntax<StepsOrEpochs> steps_or_epochs();
Syntax<ClassWeights> class_weights();
Syntax<int> processes();
// Sorted, and spelled as the log spells them.
Syntax<std::vector<std::string>> engines();
Syntax<std::string> encoding();

// Whatever its case.
std::size_t index_among(const std::vector<std::string>& names, const std::string& text,
                        const std::string& where);

template <class T>
Syntax<T> one_of(const std::vector<std::pair<std::string, T>>& choices) {
  std::vector<std::string> names(choices.size());
  std::ranges::transform(choices, names.begin(), &std::pair<std::string, T>::first);
  return {ValueKind::text,
          [=](const std::string& text, const std::string& where) {
            return choices[index_among(names, text, where)].second;
          },
          [=](const T& value) {
            const auto found =
                std::ranges::find(choices, value, &std::pair<std::string, T>::second);
            return found != choices.end() ? found->first : "?";
          },
          names};
}

Syntax<std::string> one_word_of(const std::vector<std::string>& names);

// For an enumeration that has a list of its own names.
template <class Enum, class Names>
Syntax<Enum> named(const Names& names) {
  std::vector<std::pair<std::string, Enum>> choices;
  choices.reserve(names.size());
  for (const auto& name : names) {
    choices.emplace_back(name, static_cast<Enum>(choices.size()));
  }
  return one_of(choices);
}

}  // namespace syntax
}  // namespace convoy
