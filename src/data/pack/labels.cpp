#include "data/pack/labels.h"

#include <algorithm>

#include "base/text.h"

namespace convoy {

std::vector<std::string> parts_of(const std::string& label) {
  std::vector<std::string> parts(label.starts_with(kPart) ? 0 : 1);
  for (const char letter : label) {
    letter == kPart ? static_cast<void>(parts.emplace_back()) : parts.back().push_back(letter);
  }
  return parts;
}

std::string shown_label(const std::string& label) {
  return printable(join(parts_of(label), ", ").substr(0, 80));
}

std::string shown_label(const Label& label) {
  const std::string text = shown_label(label.text);
  return label.example.empty() ? fmt::format("'{}'", text)
                               : fmt::format("'{}' (of {})", text, printable(label.example));
}

LabelCensus::LabelCensus(const PackOptions& options, std::span<const Label> known)
    : encoding_(options.encoding), most_(options.task == Task::classes ? kMostClasses : INT32_MAX) {
  for (const Label& label : known) {
    places_.emplace(label.text, labels_.size());
    labels_.push_back({label.text, {}, label.example});
  }
}

std::int32_t LabelCensus::add(const std::string& label, SplitName split, const std::string& name) {
  auto found = places_.find(label);
  if (found == places_.end()) {
    const std::string text = decode_name(label, encoding_);
    const auto [entry, is_new] = places_.try_emplace(text, labels_.size());
    if (is_new) {
      labels_.push_back({text, {}, name});
    }
    found = places_.try_emplace(label, std::int32_t{entry->second}).first;
  }
  if (std::ssize(labels_) > most_) {
    throw InputError("the source has more than {} classes; choose other labels with --label-key",
                     kMostClasses);
  }
  ++labels_[found->second].samples[static_cast<int>(split)];
  return found->second;
}

bool is_word_for_gap(const std::string& text) {
  return is_one_of(lower_case(text), {"none", "unknown", "missing", "unlabeled", "unlabelled", "na",
                                      "nan", "null", "tbd", "inf"});
}

bool is_spreadsheet_error(const std::string& text) {
  return text.starts_with('#') && (text.ends_with('!') || text == "#NAME?");
}

bool is_missing_mark(const std::string& text) {
  return is_one_of(text, {"nan", "NaN", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NAN", "-nan",
                          "null", "NULL", "\\N", "?", "-", "--", "[]"});
}

bool says_unknown(const std::string& text) {
  return text.empty() || is_missing_mark(text) || is_word_for_gap(text) ||
         is_spreadsheet_error(text);
}

bool is_missing_label(const std::string& label, const Source& source, const PackOptions& options) {
  if (options.task == Task::regression) {
    return std::ranges::any_of(parts_of(label), says_unknown);
  }
  // A folder called NA was probably named by hand.
  const bool is_mark =
      source.labels_are_folders ? is_one_of(label, {"nan", "NaN"}) : is_missing_mark(label);
  return is_mark && (options.task == Task::classes || label != "[]") &&
         !options.accepted.contains(Doubt::missing) &&
         std::ranges::count(options.classes.lines, label) == 0;
}

}  // namespace convoy
