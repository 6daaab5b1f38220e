// A source's labels: counting them, showing them, and those that stand for no value.
#pragma once

#include <unordered_map>

#include "data/pack/pack_options.h"

namespace convoy {

struct Label {
  std::string text;
  SplitCounts samples{};
  std::string example;  // the name of one of them
};

class LabelCensus {
 public:
  // The `known` keep their places, and have no samples yet.
  explicit LabelCensus(const PackOptions& options, std::span<const Label> known = {});

  // Returns the label's place in labels().
  std::int32_t add(const std::string& label, SplitName split, const std::string& name);
  const std::vector<Label>& labels() const { return labels_; }

 private:
  std::string encoding_;
  std::int64_t most_;
  std::vector<Label> labels_;
  std::unordered_map<std::string, std::int32_t> places_;
};

// What stands after each kPart; the whole label if it has none.
std::vector<std::string> parts_of(const std::string& label);
// For messages, the second with one of its samples.
std::string shown_label(const std::string& label);
std::string shown_label(const Label& label);

// What pandas, R, Excel and databases write for no value.
bool is_missing_mark(const std::string& text);
// What people write for it.
bool is_word_for_gap(const std::string& text);
bool is_spreadsheet_error(const std::string& text);
// Any of those three, or nothing at all.
bool says_unknown(const std::string& text);

// Whether it stands for no value, as NA does, and has not been accepted as a class.
bool is_missing_label(const std::string& label, const Source& source, const PackOptions& options);

}  // namespace convoy
