// A refusal that comes with the ways out of it.
#pragma once

#include <array>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/task.h"

namespace convoy {

// One reading of a source, as the options of `pack` that ask for it.
struct Choice {
  std::string meaning;
  std::vector<std::pair<std::string, std::string>> options;  // keys and values
  std::string source;                                        // another one, unless it is empty
};

// Its message says what is unclear, and leaves the remedy to the choices.
class Ambiguity : public InputError {
 public:
  template <class... Args>
  Ambiguity(std::vector<Choice> ways, fmt::format_string<Args...> format, Args&&... args)
      : InputError(format, std::forward<Args>(args)...), choices(std::move(ways)) {}

  std::vector<Choice> choices;
};

// What is probably a mistake, and --accept can allow.
enum class Doubt : std::uint8_t {
  missing,
  similar,
  many_classes,
  fractions,
  several,
  one_class,
  masks,
  unlisted
};
inline constexpr std::array<const char*, 8> kDoubtNames = {
    "missing", "similar", "many-classes", "fractions", "several", "one-class", "masks", "unlisted"};
using Doubts = std::set<Doubt>;

inline Choice learning(Task task) {
  return {task == Task::regression ? "the labels are numbers to predict"
                                   : "an image may have several labels",
          {{"task", name_of(task)}}};
}

inline Choice accepting(Doubt doubt, std::string meaning) {
  return {std::move(meaning), {{"accept", kDoubtNames[static_cast<int>(doubt)]}}};
}

}  // namespace convoy
