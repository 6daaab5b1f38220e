// The metrics of each task. They are named here and where they are computed, and nowhere else.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "base/task.h"

namespace convoy {

inline constexpr double kUnmeasured = std::numeric_limits<double>::quiet_NaN();

struct Metric {
  enum class Unit : std::uint8_t { percent, fraction, error };  // only an error is better if lower

  const char* key;
  const char* title;
  Unit unit;
  bool is_minor = false;   // left out where room is short
  int fewest_outputs = 1;  // with which it says anything

  bool higher_is_better() const { return unit != Unit::error; }
  // "91.67%", or a dash if it is not a number.
  std::string show(double value) const;
};

inline constexpr Metric kLossMetric{"loss", "loss", Metric::Unit::error};

// The first is the one that the best weights are chosen by, unless the user says otherwise.
std::span<const Metric> metrics_of(Task task);
// Null if the task has none of that key.
const Metric* find_metric(Task task, std::string_view key);
// Of all tasks.
const Metric* find_metric(std::string_view key);
std::vector<std::string> metric_keys();

// One evaluation, over all ranks.
struct Scores {
  Task task = Task::classes;
  int outputs = 0;
  std::int64_t samples = 0;
  std::optional<std::int64_t> correct;  // for classes
  std::map<std::string, double> values;

  // Not a number where it is undefined, or was not measured.
  double operator[](const std::string& key) const;
  double operator[](const Metric& metric) const { return (*this)[metric.key]; }
  // Those of the task's metrics that say something here.
  std::vector<Metric> telling() const;
};

// "top-1 87.12% (8712 of 10000), top-5 99.80%, loss 0.3571, balanced 87.12%, AUC 0.9912, F1 0.8709"
std::string describe(const Scores& scores);

// Whether the scores beat an earlier value of the metric. Between equals the lower loss wins.
bool improves(const Scores& scores, const Metric& metric, double value, double loss);

}  // namespace convoy
