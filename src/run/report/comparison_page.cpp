#include "run/report/comparison_page.h"

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "run/report/chart.h"
#include "run/report/comparison.h"
#include "run/report/cross_validation.h"
#include "run/report/diagnosis_sections.h"
#include "run/report/job_sections.h"
#include "run/report/page_parts.h"

namespace convoy {
namespace {

using html::Chart;
using html::Tone;

constexpr std::size_t kMostDoubts = 8;

std::vector<std::string> legends_of(const std::vector<History>& runs) {
  const std::vector<std::string> keys = telling_settings(runs);
  std::vector<std::string> legends = names_of(runs);
  for (std::size_t i = 0; i < runs.size() && !keys.empty(); ++i) {
    const bool repeats = std::ranges::any_of(
        keys, [&](const std::string& key) { return runs[i].setting(key) == legends[i]; });
    legends[i] =
        describe_settings(runs[i], keys) + (repeats ? "" : fmt::format(" (run {})", legends[i]));
  }
  return legends;
}

std::string overlaid_curves(const std::vector<History>& runs) {
  const std::vector<std::string> legends = legends_of(runs);
  const auto overlay = [&](const std::string& title, Chart::Scale scale, const auto& series_of) {
    Chart chart{title, {}, scale};
    for (std::size_t i = 0; i < runs.size(); ++i) {
      chart.curves.push_back({legends[i], std::invoke(series_of, runs[i]), i, i >= html::kColours});
    }
    return html::draw(chart);
  };
  const auto held_out = [&](const Metric& metric) {
    return overlay(
        fmt::format("{} {}", runs.front().jobs.back().val_is_test ? "Test" : "Validation",
                    axis_title(metric)),
        html::scale_for(metric), [&](const History& run) { return run.series(metric); });
  };
  std::vector<double> peaks = {0};
  for (const History& run : runs) {
    peaks.push_back(run.lr.empty() ? 0 : std::ranges::max(run.lr, {}, &Point::y).y);
  }
  const double highest = std::ranges::max(peaks);
  const bool spans_decades =
      std::ranges::any_of(peaks, [&](double peak) { return peak > 0 && 10 * peak <= highest; });
  const Metric& chosen = runs.front().best_by();
  return html::grid(
      held_out(chosen.key != std::string_view(kLossMetric.key)
                   ? chosen
                   : metrics_of(runs.front().task()).front()) +
      held_out(kLossMetric) + overlay("Training loss", Chart::Scale::error, &History::loss) +
      overlay("Learning rate", spans_decades ? Chart::Scale::logarithmic : Chart::Scale::from_zero,
              &History::lr) +
      overlay("Images a second", Chart::Scale::from_zero, &History::images_per_s));
}

std::string doubts_among(const std::vector<History>& runs) {
  const std::vector<std::string> legends = legends_of(runs);
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::string own =
        runs[i].jobs.back().diverged() ? "The run diverged." : join(runs[i].doubts(), " ");
    if (!own.empty()) {
      lines.push_back(fmt::format("{}: {}", legends[i], own));
    }
  }
  if (const std::size_t count = lines.size(); count > kMostDoubts) {
    lines.resize(kMostDoubts - 1);
    lines.push_back(fmt::format("There are such doubts about {} more runs.", count - lines.size()));
  }
  return html::notice(lines, Tone::alarm);
}

std::string folds_section(const CrossValidation& folds) {
  return html::section("Cross-validation",
                       folds.state() +
                           ". Each fold's best epoch was chosen on that fold, which flatters it a "
                           "little; the last weights were not chosen.",
                       html::table(folds.table(), 1));
}

// Of a page that has nothing else.
std::string folds_overview(const CrossValidation& folds, const Diagnosis& all) {
  std::string cards;
  for (const Metric& metric : headline_metrics(*folds.runs.front(), folds.metrics())) {
    const auto [mean, deviation] = folds.spread(metric);
    cards += html::fact(capitalised(metric.title),
                        fmt::format("{} \u00b1 {}", metric.show(mean), metric.show(deviation)),
                        fmt::format("mean and sd of {} folds", folds.runs.size()));
  }
  return html::notice({folds.missing.empty() ? "" : folds.state() + "."}, Tone::warning) +
         facts_row(cards) +
         findings(all, "Out of fold, of each fold's best weights.", folds_section(folds));
}

}  // namespace

std::string comparison_of(const std::vector<History>& runs) {
  const std::vector<CrossValidation> validations = cross_validations(runs);
  const std::optional<Diagnosis> all =
      validations.size() == 1 ? validations.front().diagnosis() : std::nullopt;
  std::string folds;
  for (const CrossValidation& own : validations) {
    folds += all ? folds_overview(own, *all) : folds_section(own);
  }
  const html::Rows scaling = tabulate_scaling(runs, ScalingRows::comparable);
  const History& first = runs.front();
  const std::optional<Diagnosis>& shown = all ? all : first.diagnosis;
  return html::document(
      all ? fmt::format("{} folds of {}", validations.front().runs.size(), first.setting("model"))
          : fmt::format("{} runs", runs.size()),
      doubts_among(runs) + test_data_notice(runs) + (all ? folds : html::grid(folds)) +
          html::section(
              "Runs",
              "With the settings in which they differ, and the scores of their best weights.",
              html::table(tabulate_runs(runs), 2 + telling_settings(runs).size())) +
          overlaid_curves(runs) +
          (scaling.empty() ? ""
                           : html::section("Scaling",
                                           "Efficiency is speed for a rank, beside the run of "
                                           "that model with the fewest ranks.",
                                           html::table(scaling))) +
          (all ? gallery_section(*all) : "") +
          fmt::format("<br><h1>Run {}</h1>", html::escaped(first.name())) +
          (all || !shown ? "" : findings_of(first) + gallery_section(*shown)) +
          job_sections(first));
}

}  // namespace convoy
