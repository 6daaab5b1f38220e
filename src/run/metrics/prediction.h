// What a network's outputs say of one sample, in numbers and as a row of a CSV file.
#pragma once

#include <span>
#include <string>

#include "base/task.h"

namespace convoy {

// A class's log-probability is (logit - peak) - tail, which keeps its digits near 0 too.
struct Softmax {
  explicit Softmax(std::span<const double> logits);

  double log_probability(double logit) const { return logit - peak - tail; }

  int top = 0;  // of tied logits the first
  double peak = 0;
  double tail = 0;  // not finite if a logit is not
};

// Probabilities from logits. A regression's outputs stay as they are.
std::vector<double> values_of(Task task, std::span<const double> outputs);

// A class, or else a value for each tag or target.
struct Truth {
  std::int32_t label = 0;
  std::span<const float> targets;
};

// It has the columns name, fold, truth and prediction, as far as they are known, and then one for
// each output.
struct PredictionTable {
  Task task = Task::classes;
  std::vector<std::string> outputs;
  std::vector<std::string> labels;  // the names that the truth has; empty if it is unknown
  int fold = -1;                    // none

  std::string header() const;
  std::string row(const std::string& name, const Truth& truth, std::span<const double> own) const;

  // What all tables with a fold or without, and with the truth or without, start with.
  static std::string start(bool has_fold, bool has_truth);
};

}  // namespace convoy
