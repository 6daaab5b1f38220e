#include "run/report/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace convoy {
namespace {

std::string setting_of(const History& run, const std::string& name) {
  const auto& settings = run.jobs.back().settings;
  return settings.contains(name) ? settings.at(name) : "";
}

std::set<std::string> differing_settings(const std::vector<History>& runs) {
  std::set<std::string> names;
  for (const History& run : runs) {
    for (const auto& [name, value] : run.jobs.back().settings) {
      const auto differs = [&, &name = name, &value = value](const History& other) {
        return setting_of(other, name) != value;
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
    if (other.rate > 0 && setting_of(other, "model") == setting_of(run, "model")) {
      base = base == nullptr || other.hosts.size() < base->hosts.size() ? &other : base;
      scales = scales || other.hosts.size() != run.hosts.size();
    }
  }
  return scales ? base : nullptr;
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

html::Rows summarise(const std::vector<History>& runs) {
  const std::set<std::string> settings = differing_settings(runs);
  const std::vector<std::string> names = names_of(runs);
  html::Rows rows = {{"run", "state", "step", "best_top1", "last_top1", "ranks", "images_per_s"}};
  rows.front().insert(rows.front().end(), settings.begin(), settings.end());
  rows.front().emplace_back("split");
  for (const History& run : runs) {
    const std::optional<Point> best = run.best();
    rows.push_back({names[rows.size() - 1], run.state(), std::to_string(run.step),
                    best ? fmt::format("{:.2f}", best->y) : "",
                    best ? fmt::format("{:.2f}", run.top1.back().y) : "",
                    std::to_string(run.hosts.size()),
                    run.rate > 0 ? fmt::format("{:.1f}", run.rate) : ""});
    for (const std::string& name : settings) {
      rows.back().push_back(setting_of(run, name));
    }
    rows.back().emplace_back(!best ? "" : run.jobs.back().val_is_test ? "test" : "val");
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
    for (const std::string& given : row) {
      const std::string text = printable(given);
      const char* quote = text.find_first_of(",\"") != std::string::npos ? "\"" : "";
      csv += quote;
      csv += text.find_first_of("=+-@") == 0 && !parse_number<double>(text) ? "'" : "";
      for (const char letter : text) {
        csv.append(letter == '"' ? 2 : 1, letter);
      }
      csv += quote;
      csv += &given == &row.back() ? '\n' : ',';
    }
  }
  return csv;
}

}  // namespace convoy
