#include "run/metrics/metric.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace convoy {
namespace {

using enum Metric::Unit;

constexpr Metric kAuc{"auc", "AUC", fraction};
constexpr Metric kF1{"f1", "F1", fraction};
constexpr Metric kPrecision{"precision", "precision", fraction, true};
constexpr Metric kRecall{"recall", "recall", fraction, true};

constexpr Metric kOfClasses[] = {{"top1", "top-1", percent},
                                 {"top5", "top-5", percent, false, 6},
                                 kLossMetric,
                                 {"balanced", "balanced", percent},
                                 kAuc,
                                 kF1,
                                 kPrecision,
                                 kRecall};
constexpr Metric kOfTags[] = {
    {"map", "mAP", fraction}, kLossMetric, kAuc, kF1, kPrecision, kRecall};
constexpr Metric kOfTargets[] = {
    {"r2", "R\u00b2", fraction}, {"mae", "MAE", error}, {"rmse", "RMSE", error}, kLossMetric};

}  // namespace

std::string Metric::show(double value) const {
  const double size = std::abs(value);
  return std::isnan(value) ? "-"
         : unit == percent ? fmt::format("{:.2f}%", value)
         : size >= 1e7 || (size < 0.01 && size > 0 && unit == error)
             ? fmt::format("{:.3e}", value)
             : fmt::format("{:.{}f}", value,
                           size < 10     ? 4
                           : size < 1000 ? 2
                                         : 0);
}

std::span<const Metric> metrics_of(Task task) {
  using All = std::span<const Metric>;
  return task == Task::classes       ? All(kOfClasses)
         : task == Task::multi_label ? All(kOfTags)
                                     : All(kOfTargets);
}

const Metric* find_metric(Task task, std::string_view key) {
  const std::span all = metrics_of(task);
  const auto found = std::ranges::find(all, key, &Metric::key);
  return found == all.end() ? nullptr : &*found;
}

const Metric* find_metric(std::string_view key) {
  for (const Task task : {Task::classes, Task::multi_label, Task::regression}) {
    if (const Metric* metric = find_metric(task, key)) {
      return metric;
    }
  }
  return nullptr;
}

std::vector<std::string> metric_keys() {
  std::vector<std::string> keys;
  for (const Task task : {Task::classes, Task::multi_label, Task::regression}) {
    for (const Metric& metric : metrics_of(task)) {
      if (std::ranges::count(keys, metric.key) == 0) {
        keys.emplace_back(metric.key);
      }
    }
  }
  return keys;
}

double Scores::operator[](const std::string& key) const {
  const auto found = values.find(key);
  return found == values.end() ? kUnmeasured : found->second;
}

std::vector<Metric> Scores::telling() const {
  std::vector<Metric> metrics;
  std::ranges::copy_if(metrics_of(task), std::back_inserter(metrics), [&](const Metric& metric) {
    return (outputs == 0 || outputs >= metric.fewest_outputs) && !std::isnan((*this)[metric]);
  });
  return metrics;
}

std::string describe(const Scores& scores) {
  std::vector<std::string> parts;
  for (const Metric& metric : scores.telling()) {
    if (!metric.is_minor) {
      parts.push_back(fmt::format("{} {}", metric.title, metric.show(scores[metric])));
    }
  }
  if (scores.correct && !parts.empty()) {
    parts.front() += fmt::format(" ({} of {})", *scores.correct, scores.samples);
  }
  if (std::isnan(scores[kLossMetric])) {
    parts.emplace_back("loss nan");
  }
  return join(parts, ", ");
}

bool improves(const Scores& scores, const Metric& metric, double value, double loss) {
  const double own = scores[metric];
  if (own == value || std::isnan(own) || std::isnan(value)) {
    return scores[kLossMetric] < loss;
  }
  return (own > value) == metric.higher_is_better();
}

}  // namespace convoy
