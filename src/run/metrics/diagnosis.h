// What an evaluation got right and wrong, and the doubts that follow from it.
#pragma once

#include <array>

#include "run/metrics/metric.h"

namespace convoy {

// For tags and targets, `label` and `predicted` are both the output that is furthest off.
struct Mistake {
  std::string name;  // of the sample
  int label = 0;
  int predicted = 0;
  double probability = 0;  // or a target's predicted value
  std::string png;
  double truth = 0;  // of that tag or target
  double gravity = 0;
  std::int64_t sample = 0;
};

// One output's curves, or its predictions against the truth.
struct Trace {
  using Points = std::vector<std::array<float, 2>>;

  int output = 0;
  Points roc;
  Points precision_by_recall;
  Points predicted_by_true;
};

inline constexpr std::size_t kMostMistakes = 24;
inline constexpr std::size_t kMostTraces = 8;

struct Diagnosis {
  // The keys of `outputs` that are no metric's.
  static constexpr const char* kSamples = "samples";  // that have the class or tag
  static constexpr const char* kPredicted = "predicted";
  static constexpr const char* kCorrect = "correct";
  static bool is_count(const std::string& key) {
    return key == kSamples || key == kPredicted || key == kCorrect;
  }

  std::int64_t step = 0;
  std::int64_t epoch = 0;
  Task task = Task::classes;
  std::int64_t samples = 0;
  std::vector<std::string> classes;                    // or tags, or targets
  std::map<std::string, std::vector<double>> outputs;  // a figure for each of those
  std::vector<std::array<std::int64_t, 3>> confusion;  // label, prediction and a count above 0
  std::vector<Trace> traces;
  std::vector<Mistake> mistakes;  // the gravest first

  double of(const std::string& key, std::size_t output) const;
  // Those that `outputs` has.
  std::vector<Metric> metrics() const;
  // Adds precision, recall and F1 to the three counts.
  void derive_from_counts();
  // For one that has nothing but its confusion.
  void count_confusion();
};

// Of several folds together. Counts add up, and other figures are means.
Diagnosis pooled(std::span<const Diagnosis* const> folds);

// Sentences on why the scores may not mean what they seem to.
std::vector<std::string> doubts_about(const Diagnosis& diagnosis);

// What was predicted, and what is true, for people.
std::array<std::string, 2> describe(const Mistake& mistake, const Diagnosis& diagnosis);

// The mean of those that are numbers.
double mean_of_defined(std::span<const double> values);

}  // namespace convoy
