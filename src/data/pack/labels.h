// A source's labels, and the signs that they are not what was meant.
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
// Those, and the words that people write.
bool says_unknown(const std::string& text);

// Whether it stands for no value, as NA does, and has not been accepted as a class.
bool is_missing_label(const std::string& label, const Source& source, const PackOptions& options);

// What is wrong, if there are nearly as many as samples.
std::string find_many_classes(std::span<const Label> labels);

// Throws an Ambiguity if classes or tags are probably wrong in a way that has not been accepted.
void judge_labels(std::span<const Label> labels, const Source& source, const PackOptions& options);

}  // namespace convoy
