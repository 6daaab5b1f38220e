#include "data/pack/label_doubts.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "data/pack/spelling.h"

namespace convoy {
namespace {

using Labels = std::span<const Label>;

constexpr std::int64_t kFewClasses = 8;   // a toy dataset may have a sample each
constexpr std::size_t kFewFolders = 200;  // and so may a showcase of folders
constexpr double kMostClassesPerSample = 0.6;

std::optional<double> number_in(std::string text) {
  std::ranges::replace(text, ',', '.');
  const std::optional<double> value = parse_number<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

bool is_numeral(const std::string& text) { return number_in(text).has_value(); }

// Each of these returns what is wrong and the remedy, or nothing.

std::string find_missing(Labels labels) {
  const auto is_gap = [](const Label& label) { return is_word_for_gap(label.text); };
  if (const auto error = std::ranges::find_if(labels, is_spreadsheet_error, &Label::text);
      error != labels.end()) {
    return fmt::format("the label {} is a spreadsheet's error; correct it", shown_label(*error));
  }
  const auto gap = std::ranges::find_if(labels, is_gap);
  const auto numbers = std::ranges::count_if(labels, is_numeral, &Label::text);
  if (gap == labels.end() || numbers < 2 ||
      numbers + std::ranges::count_if(labels, is_gap) < std::ssize(labels)) {
    return "";
  }
  return fmt::format(
      "the label {} stands among numbers, and looks like a missing value; fill it in, or remove "
      "those samples",
      shown_label(*gap));
}

// Without a terminal's colour codes, or a stop at the end.
std::string look_of(const std::string& label) {
  std::string look = join(split(folded(label), " \t\n"), " ");
  for (std::size_t code = 0; (code = look.find("\x1b[")) != std::string::npos;) {
    look.erase(code, std::min(look.find('m', code), look.size()) - code + 1);
  }
  return look.substr(0, look.size() - (look.size() > 2 && look.ends_with('.') ? 1 : 0));
}

std::string find_similar(Labels labels) {
  std::unordered_map<std::string, const Label*> by_look;
  for (const Label& label : labels) {
    const std::string look = look_of(label.text);
    // Single letters in both cases are the classes of a character set.
    const std::string letters = composed(label.text);
    const bool is_letter =
        std::ranges::count_if(letters, [](char c) { return (c & 0xc0) != 0x80; }) == 1;
    const Label& other =
        *by_look.try_emplace(is_letter ? letters + "\n" : look, &label).first->second;
    if (&other != &label) {
      return fmt::format(
          "the labels {} and {} differ only in case, a stop, or characters that cannot be seen; "
          "spell "
          "them alike",
          shown_label(other), shown_label(label));
    }
  }
  return "";
}

std::string find_fractions(Labels labels) {
  const auto fraction = std::ranges::find_if(labels, [](const Label& label) {
    const double value = number_in(label.text).value_or(0);
    return value != std::floor(value);
  });
  if (fraction == labels.end() ||
      2 * std::ranges::count_if(labels, is_numeral, &Label::text) <= std::ssize(labels)) {
    return "";
  }
  return fmt::format(
      "the label {} is a fraction, as a regression's targets are; say what is to be learned, or "
      "choose other labels with --label-key",
      shown_label(*fraction));
}

// A name may have several words. Tags give themselves away by turning up alone too, in more
// combinations than there are tags, or always in the order of the alphabet.
const Label* find_tags(Labels labels, std::string_view separators) {
  const auto tags_of = [&](const Label& label) {
    std::set<std::string> tags;
    for (const std::string& piece : split(label.text, separators)) {
      for (const std::string& tag : split(trimmed(piece), "[]'\"")) {
        tags.emplace(trimmed(tag));
      }
    }
    tags.erase("");
    return tags;
  };
  std::set<std::string> alone;
  std::map<std::string, int> uses;
  std::set<std::size_t> sizes;
  for (const Label& label : labels) {
    const std::set<std::string> tags = tags_of(label);
    sizes.insert(tags.size());
    for (const std::string& tag : tags) {
      ++uses[tag];
      if (tags.size() == 1) {
        alone.insert(tag);
      }
    }
  }
  const bool are_sorted =
      labels.size() > 3 && *sizes.rbegin() > 2 &&
      std::ranges::all_of(labels,
                          [&](const Label& label) {
                            return std::ranges::is_sorted(split(label.text, separators));
                          }) &&
      std::ranges::any_of(uses, [](const auto& use) { return use.second > 2; });
  const bool combines = (labels.size() > uses.size() || are_sorted) && sizes.size() > 1;
  const bool marks_lists = separators == "|;";
  const auto found = std::ranges::find_if(labels, [&](const Label& label) {
    const std::set<std::string> tags = tags_of(label);
    const auto is_known = [&](const std::string& tag) {
      return alone.contains(tag) || (is_numeral(tag) && !is_numeral(label.text));
    };
    const auto is_shared = [&](const std::string& tag) { return uses[tag] > 1; };
    return tags.size() > 1 &&
           (combines || label.text.starts_with('[') || std::ranges::all_of(tags, is_known) ||
            (marks_lists && sizes.size() > 1 && std::ranges::any_of(tags, is_shared)));
  });
  return found == labels.end() ? nullptr : &*found;
}

std::string find_several(Labels labels) {
  for (const std::string_view separators : {"|;", ",", " ", "+&/"}) {
    if (const Label* label = find_tags(labels, separators)) {
      return fmt::format("{} looks like several labels in one; give each image one class",
                         shown_label(*label));
    }
  }
  return "";
}

std::string find_one_class(Labels labels) {
  const std::int64_t by_chance = labels.size() > 2 ? 6 : 20;  // fewer held-out samples may be alike
  for (std::size_t split = 0; split < kSplitNames.size(); ++split) {
    const auto occurs = [&](const Label& label) { return label.samples[split] > 0; };
    const auto first = std::ranges::find_if(labels, occurs);
    if (std::ranges::count_if(labels, occurs) == 1 &&
        (split == 0 || first->samples[split] >= by_chance)) {
      return fmt::format(
          "all {} {} samples have one class, {}; check that the source is the folder above the "
          "classes, and that the labels are real",
          with_commas(first->samples[split]), kSplitNames[split], shown_label(*first));
    }
  }
  return "";
}

}  // namespace

std::string find_many_classes(Labels labels) {
  std::int64_t samples = 0;
  for (const Label& label : labels) {
    samples += label.samples[0] + label.samples[1] + label.samples[2];
  }
  const std::int64_t classes = std::ssize(labels);
  if (classes < kFewClasses ||
      static_cast<double>(classes) <= kMostClassesPerSample * static_cast<double>(samples)) {
    return "";
  }
  return fmt::format(
      "there are {} classes for {} samples, so labels such as {} look like names or measurements; "
      "take the labels from elsewhere",
      with_commas(classes), with_commas(samples), shown_label(labels.front()));
}

void judge_labels(std::span<const Label> labels, const Source& source, const PackOptions& options) {
  // Who lists the classes has seen them, and so has who names folders.
  const std::set<std::string> listed(options.classes.lines.begin(), options.classes.lines.end());
  const bool seen =
      std::ranges::all_of(labels, [&](const Label& label) { return listed.contains(label.text); });
  const bool classes = options.task == Task::classes;
  const bool typed = classes && !seen && !source.labels_are_folders;
  const bool named = !listed.empty() || !source.classes.empty() ||
                     (source.labels_are_folders && labels.size() < kFewFolders);
  std::string message;
  Choice choice{"take the labels as they are"};
  for (const auto& [doubt, applies, find] :
       {std::tuple{Doubt::missing, typed, &find_missing},
        {Doubt::similar, !seen, &find_similar},
        {Doubt::fractions, typed, &find_fractions},
        {Doubt::several, typed, &find_several},
        {Doubt::many_classes, classes && !named, &find_many_classes},
        {Doubt::one_class, classes, &find_one_class}}) {
    const std::string found = applies && !options.accepted.contains(doubt) ? find(labels) : "";
    if (!found.empty()) {
      message = message.empty() ? found : message;
      choice.options.push_back(accepting(doubt, "").options.front());
    }
  }
  if (!message.empty()) {
    std::vector<Choice> choices = {choice};
    if (typed && (message == find_fractions(labels) || message == find_many_classes(labels))) {
      choices.insert(choices.begin(), learning(Task::regression));
    } else if (typed && message == find_several(labels)) {
      choices.insert(choices.begin(), learning(Task::multi_label));
    }
    for (const SplitName split : {SplitName::val, SplitName::test}) {
      const auto occurs = [&](const Label& label) {
        return label.samples[static_cast<int>(split)] > 0;
      };
      if (labels.size() > 1 && std::ranges::count_if(labels, occurs) == 1 &&
          message == find_one_class(labels)) {
        choices.insert(
            choices.begin(),
            {"leave that split out", {{"split-names", fmt::format("{}=none", name_of(split))}}});
      }
    }
    throw Ambiguity(choices, "{}", message);
  }
}

}  // namespace convoy
