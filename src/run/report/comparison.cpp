#include "run/report/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"

namespace convoy {
namespace {

std::set<std::string> differing_settings(const std::vector<History>& runs) {
  std::set<std::string> names;
  for (const History& run : runs) {
    for (const auto& [name, value] : run.jobs.back().settings) {
      const auto differs = [&, &name = name, &value = value](const History& other) {
        // A run of an earlier release knows nothing of later settings.
        return other.jobs.back().settings.contains(name) && other.setting(name) != value;
      };
      if (name != "out" && std::ranges::any_of(runs, differs)) {
        names.insert(name);
      }
    }
  }
  return names;
}

// The first run of the same model with the fewest ranks.
const History* scaling_base(const History& run, const std::vector<History>& runs,
                            ScalingRows which) {
  const History* base = nullptr;
  bool scales = which == ScalingRows::all;
  for (const History& other : runs) {
    if (other.rate > 0 && other.setting("model") == run.setting("model")) {
      base = base == nullptr || other.hosts.size() < base->hosts.size() ? &other : base;
      scales = scales || other.hosts.size() != run.hosts.size();
    }
  }
  return scales ? base : nullptr;
}

// Those that say something of any of the runs.
std::vector<Metric> metrics_among(const std::vector<History>& runs) {
  std::vector<Metric> metrics;
  for (const History& run : runs) {
    for (const Metric& metric :
         run.best() != nullptr ? run.best()->scores.telling() : std::vector<Metric>()) {
      if (std::ranges::count(metrics, std::string_view(metric.key), &Metric::key) == 0) {
        metrics.push_back(metric);
      }
    }
  }
  return metrics;
}

std::string as_cell(const Metric& metric, double value) {
  return std::isnan(value)                      ? ""
         : metric.unit == Metric::Unit::percent ? fmt::format("{:.2f}", value)
                                                : fmt::format("{:.6g}", value);
}

bool any_has_reached(const std::vector<History>& runs) {
  return std::ranges::any_of(runs, [](const History& run) { return run.reached.has_value(); });
}

// The goal that it has reached, and the seconds and GPU hours to that.
std::vector<std::string> goal_cells(const History& run) {
  if (!run.reached || std::isnan(run.reached->spent.seconds)) {
    return {"", "", ""};
  }
  const auto& [metric, value] = run.reached->goal;
  return {fmt::format("{}={}", metric.key, value),
          fmt::format("{:.1f}", run.reached->spent.seconds),
          fmt::format("{:.4g}", run.reached->spent.gpu_hours)};
}

std::string short_value(const std::string& value) {
  constexpr std::size_t kLongest = 32;
  const Path path(value);
  return value.empty() ? "unset"
         : value.size() > kLongest && path.has_parent_path()
             ? (path.parent_path().filename() / path.filename()).string()
             : value;
}

}  // namespace

std::vector<std::string> names_of(const std::vector<History>& runs) {
  std::vector<std::string> names;
  std::ranges::transform(runs, std::back_inserter(names), &History::name);
  if (std::set(names.begin(), names.end()).size() < names.size()) {
    std::ranges::transform(runs, names.begin(), &History::folder);
  }
  return names;
}

std::vector<std::string> telling_settings(const std::vector<History>& runs) {
  std::set<std::string> keys = differing_settings(runs);
  if (keys.contains("data") || keys.contains("init")) {
    keys.erase("mean");
    keys.erase("std");
  }
  for (const char* key : {"config", "threads", "workers", "stage-to"}) {
    keys.erase(key);
  }
  return {keys.begin(), keys.end()};
}

std::string describe_settings(const History& run, std::span<const std::string> keys) {
  constexpr std::size_t kMostTold = 5;
  std::vector<std::string> parts;
  for (const std::string& key : keys.first(std::min(keys.size(), kMostTold))) {
    parts.push_back(key + "=" + short_value(run.setting(key)));
  }
  return join(parts, ", ") + (keys.size() > kMostTold ? ", ..." : "");
}

html::Rows summarise(const std::vector<History>& runs) {
  const std::set<std::string> settings = differing_settings(runs);
  const std::vector<std::string> names = names_of(runs);
  const Metric& first = metrics_of(runs.front().task()).front();
  std::vector<Metric> others = metrics_among(runs);
  std::erase_if(others,
                [&](const Metric& metric) { return metric.key == std::string_view(first.key); });
  const auto of_best = [](const Metric& metric) { return fmt::format("best_{}", metric.key); };
  html::Rows rows = {{"run", "state", "step", of_best(first), fmt::format("last_{}", first.key),
                      "ranks", "images_per_s"}};
  rows.front().insert(rows.front().end(), settings.begin(), settings.end());
  std::ranges::transform(others, std::back_inserter(rows.front()), of_best);
  rows.front().emplace_back("split");
  const bool has_goals = any_has_reached(runs);
  if (has_goals) {
    rows.front().insert(rows.front().end(), {"goal", "seconds_to_goal", "gpu_hours_to_goal"});
  }
  for (const History& run : runs) {
    const Evaluation* best = run.best();
    const auto cell = [&](const Metric& metric) {
      return best != nullptr ? as_cell(metric, best->scores[metric]) : "";
    };
    rows.push_back(
        {names[rows.size() - 1], run.state(), std::to_string(run.step), cell(first),
         run.evaluations.empty() ? "" : as_cell(first, run.evaluations.back().scores[first]),
         std::to_string(run.hosts.size()), run.rate > 0 ? fmt::format("{:.1f}", run.rate) : ""});
    for (const std::string& name : settings) {
      rows.back().push_back(run.setting(name));
    }
    std::ranges::transform(others, std::back_inserter(rows.back()), cell);
    rows.back().emplace_back(best == nullptr ? "" : run.jobs.back().val_is_test ? "test" : "val");
    if (has_goals) {
      std::ranges::move(goal_cells(run), std::back_inserter(rows.back()));
    }
  }
  return rows;
}

html::Rows tabulate_runs(const std::vector<History>& runs) {
  const std::vector<std::string> settings = telling_settings(runs);
  const std::vector<std::string> names = names_of(runs);
  const std::vector<Metric> metrics = metrics_among(runs);
  html::Rows rows = {{"run", "state"}};
  for (const std::string& key : settings) {
    rows.front().push_back("--" + key);
  }
  rows.front().emplace_back("best epoch");
  std::ranges::transform(metrics, std::back_inserter(rows.front()), &Metric::title);
  rows.front().emplace_back("images/s");
  const bool has_goals = any_has_reached(runs);
  if (has_goals) {
    rows.front().insert(rows.front().end(), {"reached", "seconds to it", "GPU hours to it"});
  }
  for (const History& run : runs) {
    const Evaluation* best = run.best();
    rows.push_back({names[rows.size() - 1], run.jobs.back().diverged() ? "diverged" : run.state()});
    std::vector<std::string>& row = rows.back();
    for (const std::string& key : settings) {
      row.push_back(short_value(run.setting(key)));
    }
    row.push_back(best != nullptr ? fmt::format("{:.4g}", best->epoch) : "-");
    for (const Metric& metric : metrics) {
      row.push_back(metric.show(best != nullptr ? best->scores[metric] : kUnmeasured));
    }
    row.push_back(run.rate > 0 ? fmt::format("{:.0f}", run.rate) : "-");
    if (has_goals) {
      std::ranges::move(goal_cells(run), std::back_inserter(row));
    }
  }
  return rows;
}

html::Rows tabulate_scaling(const std::vector<History>& runs, ScalingRows which) {
  const std::vector<std::string> names = names_of(runs);
  html::Rows rows = {{"run", "nodes", "ranks", "images/s", "time an epoch", "efficiency"}};
  const auto for_a_rank = [](const History& run) {
    return run.rate / static_cast<double>(run.hosts.size());
  };
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const History& run = runs[i];
    const History* base = run.rate > 0 ? scaling_base(run, runs, which) : nullptr;
    if (base == nullptr) {
      continue;
    }
    const JobRecord& job = run.jobs.back();
    rows.push_back({names[i], std::to_string(std::set(run.hosts.begin(), run.hosts.end()).size()),
                    std::to_string(run.hosts.size()), fmt::format("{:.0f}", run.rate),
                    fmt::format("{:.2f} s", static_cast<double>(job.steps_per_epoch) *
                                                job.global_batch / run.rate),
                    fmt::format("{:.0f}%", 100 * for_a_rank(run) / for_a_rank(*base))});
  }
  return rows.size() > 1 ? rows : html::Rows();
}

std::string as_csv(const html::Rows& rows) {
  std::string csv;
  for (const auto& row : rows) {
    for (const std::string& cell : row) {
      csv += csv_cell(cell) + (&cell == &row.back() ? '\n' : ',');
    }
  }
  return csv;
}

}  // namespace convoy
