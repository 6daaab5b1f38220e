#include "datasets/words.h"

#include "base/text.h"

namespace convoy {

std::vector<std::string> words_of(const std::string& path) {
  std::string spaced;
  for (char before = ' '; const char letter : path) {
    const auto is = [](int (*test)(int), char c) {
      return test(static_cast<unsigned char>(c)) != 0;
    };
    if (is(::islower, before) && is(::isupper, letter)) {
      spaced += ' ';
    }
    spaced += is(::isalnum, letter) ? letter : ' ';
    before = letter;
  }
  return split(lower_case(spaced), " ");
}

std::optional<SplitName> split_in(const std::string& path) {
  using enum SplitName;
  constexpr std::pair<std::string_view, SplitName> kKnown[] = {
      {"train", train}, {"training", train}, {"trainset", train}, {"t10k", test},
      {"test", test},   {"testing", test},   {"testset", test},   {"val", val},
      {"valid", val},   {"validation", val}, {"valset", val},     {"dev", val},
      {"eval", val}};
  const std::vector<std::string> words = words_of(path);
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    const std::string letters =
        word->substr(0, word->find_last_not_of("0123456789") + 1);  // train2017
    for (const auto& [name, split] : kKnown) {
      if (letters == name) {
        return split;
      }
    }
  }
  return std::nullopt;
}

}  // namespace convoy
