#include "run/report/cross_validation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "run/report/comparison.h"
#include "run/report/diagnosis_file.h"

namespace convoy {
namespace {

// What may differ between folds, as it does when one is requeued elsewhere.
bool is_incidental(const std::string& key) {
  constexpr std::string_view kKeys[] = {"fold",       "data",    "data-cache",  "engine-cache",
                                        "time-limit", "timeout", "resume-from", "log-every"};
  return std::ranges::count(kKeys, key) > 0;
}

}  // namespace

CrossValidation::Spread CrossValidation::spread(const Metric& metric, bool of_last) const {
  std::vector<double> values(runs.size());
  std::ranges::transform(runs, values.begin(), [&](const History* run) {
    return (of_last ? run->evaluations.back() : *run->best()).scores[metric];
  });
  std::erase_if(values, [](double value) { return std::isnan(value); });
  const double mean = mean_of_defined(values);
  double squares = 0;
  for (const double value : values) {
    squares += (value - mean) * (value - mean);
  }
  return {mean, values.size() > 1 ? std::sqrt(squares / static_cast<double>(values.size() - 1))
                                  : kUnmeasured};
}

std::vector<Metric> CrossValidation::metrics() const {
  Scores means = runs.empty() ? Scores() : runs.front()->best()->scores;
  for (const Metric& metric : metrics_of(means.task)) {
    means.values[metric.key] = spread(metric).mean;
  }
  return means.telling();
}

std::optional<Diagnosis> CrossValidation::diagnosis() const {
  std::vector<const Diagnosis*> folds;
  for (const History* run : runs) {
    if (!run->diagnosis || (!folds.empty() && run->diagnosis->classes != folds.front()->classes)) {
      return std::nullopt;
    }
    folds.push_back(&*run->diagnosis);
  }
  return folds.empty() ? std::nullopt : std::optional(pooled(folds));
}

html::Rows CrossValidation::table() const {
  html::Rows rows = {{"", "mean", "sd", "last weights", "sd"}};
  for (const Metric& metric : metrics()) {
    const auto [best, last] = std::array{spread(metric), spread(metric, true)};
    const auto lacking = std::ranges::count_if(
        runs, [&](const History* run) { return std::isnan(run->best()->scores[metric]); });
    rows.push_back(
        {metric.title + (lacking > 0 ? fmt::format(" ({} folds)", std::ssize(runs) - lacking) : ""),
         metric.show(best.mean), metric.show(best.deviation), metric.show(last.mean),
         metric.show(last.deviation)});
  }
  return rows;
}

std::string CrossValidation::state() const {
  return fmt::format(
      "{} of {} folds{}{}", runs.size(), runs.size() + missing.size(),
      label.empty() ? "" : " with " + label,
      missing.empty() ? ""
                      : fmt::format("; unfinished or missing: fold {}", fmt::join(missing, ", ")));
}

std::vector<Path> CrossValidation::predictions() const {
  std::vector<Path> files(runs.size());
  std::ranges::transform(runs, files.begin(), [](const History* run) {
    return predictions_file(run->folder, run->best()->step);
  });
  return missing.empty() &&
                 std::ranges::all_of(files, [](const Path& file) { return path_exists(file); })
             ? files
             : std::vector<Path>();
}

std::vector<CrossValidation> cross_validations(const std::vector<History>& runs) {
  std::vector<std::string> keys = telling_settings(runs);
  std::erase_if(keys, is_incidental);
  // A default batch follows the size of the fold.
  const std::vector<std::string> all_keys = keys;
  std::erase_if(
      keys, [](const std::string& key) { return key == "batch-size" || key == "global-batch"; });
  // Each takes a fold once, so that runs that differ in the batch alone still lie apart.
  using Folds = std::map<int, const History*>;
  std::vector<Folds> groups;
  for (const History& run : runs) {
    const int fold = parse_number<int>(run.setting("fold")).value_or(-1);
    const auto takes_it = [&](std::span<const std::string> alike) {
      return std::ranges::find_if(groups, [&](const Folds& folds) {
        const History& first = *folds.begin()->second;
        return !folds.contains(fold) &&
               first.jobs.back().folds_checksum == run.jobs.back().folds_checksum &&
               std::ranges::all_of(alike, [&](const std::string& key) {
                 return first.setting(key) == run.setting(key);
               });
      });
    };
    if (fold >= 0) {
      auto group = takes_it(all_keys);
      group = group != groups.end() ? group : takes_it(keys);
      (group != groups.end() ? *group : groups.emplace_back())[fold] = &run;
    }
  }
  std::vector<CrossValidation> all;
  for (const Folds& folds : groups) {
    const History& first = *folds.begin()->second;
    CrossValidation own{groups.size() > 1 ? describe_settings(first, all_keys) : ""};
    for (int fold = 0; fold < first.jobs.back().folds; ++fold) {
      const History* run = folds.contains(fold) ? folds.at(fold) : nullptr;
      run != nullptr && run->state() == "finished" && run->best() != nullptr
          ? own.runs.push_back(run)
          : own.missing.push_back(fold);
    }
    if (folds.size() > 1) {
      all.push_back(std::move(own));
    }
  }
  return all;
}

void add_spreads(html::Rows& rows, std::span<const CrossValidation> all) {
  const std::vector<std::string> heading = rows.front();
  for (const CrossValidation& folds : all) {
    for (const bool is_mean : {true, false}) {
      std::vector<std::string>& row = rows.emplace_back(heading.size());
      row[0] = is_mean ? "mean" : "sd";
      row[1] = folds.state();
      for (std::size_t column = 0; column < heading.size(); ++column) {
        for (const Metric& metric : folds.metrics()) {
          if (const std::string& name = heading[column];
              name.size() > 5 && name.substr(4) == std::string("_") + metric.key) {
            const auto [mean, deviation] = folds.spread(metric, name.starts_with("last"));
            row[column] = std::isnan(is_mean ? mean : deviation)
                              ? ""
                              : fmt::format("{:.6g}", is_mean ? mean : deviation);
          }
        }
      }
    }
  }
}

}  // namespace convoy
