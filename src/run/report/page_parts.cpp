#include "run/report/page_parts.h"

#include <algorithm>

#include "base/text.h"
#include "run/report/diagnosis_sections.h"
#include "run/report/html.h"

namespace convoy {
namespace {

constexpr std::size_t kMostFacts = 4;

std::string scores_section(const History& run, const Evaluation& best) {
  const bool on_test = run.jobs.back().val_is_test;
  html::Rows rows = {
      {"", "training", on_test ? "test" : "validation", "last weights"},
      {"images", with_commas(best.training.samples), with_commas(best.scores.samples), ""}};
  for (const Metric& metric : best.scores.telling()) {
    rows.push_back({metric.title, metric.show(best.training[metric]),
                    metric.show(best.scores[metric]),
                    metric.show(run.evaluations.back().scores[metric])});
  }
  for (std::vector<std::string>& row : rows) {
    row.resize(&best == &run.evaluations.back() ? 3 : 4);
  }
  return html::section(
      "The best weights",
      fmt::format("best.safetensors, of epoch {:.4g}. Training images are a fixed "
                  "sample, without augmentation.{}",
                  best.epoch,
                  best.scores.task == Task::classes
                      ? " AUC, F1, precision and recall are means over the classes."
                      : ""),
      html::table(rows, 1));
}

}  // namespace

std::string capitalised(std::string text) {
  text.front() =
      text.starts_with("mA") ? text.front() : static_cast<char>(std::toupper(text.front()));
  return text;
}

std::string axis_title(const Metric& metric) {
  return metric.title + std::string(metric.unit == Metric::Unit::percent ? ", %" : "");
}

std::vector<Metric> headline_metrics(const History& run, std::vector<Metric> telling) {
  const Metric& chosen = run.best_by();
  std::erase_if(telling, [&](const Metric& metric) {
    return metric.is_minor || metric.key == std::string_view(chosen.key) ||
           metric.key == std::string_view(kLossMetric.key);
  });
  telling.insert(telling.begin(), chosen);
  telling.erase(telling.begin() + static_cast<std::ptrdiff_t>(std::min(telling.size(), kMostFacts)),
                telling.end());
  return telling;
}

std::string facts_row(const std::string& cards) {
  return fmt::format(R"(<div class="grid facts">{}</div>)", cards);
}

std::string test_data_notice(const std::vector<History>& runs) {
  const bool any = std::ranges::any_of(runs, [](const History& run) {
    return run.jobs.back().val_is_test && run.best() != nullptr;
  });
  return html::notice(
      {any ? "The scores are on the test split, since the data has no validation split. So the "
             "last "
             "one stands for a run; to choose weights or settings, pack with --val-fraction."
           : ""},
      html::Tone::warning);
}

std::string findings(const Diagnosis& diagnosis, const std::string& when,
                     const std::string& beside) {
  const std::string confusion = confusion_section(diagnosis, when);
  const bool is_narrow = diagnosis.classes.size() <= 4;
  return fmt::format(R"(<div class="pair">{}<div>{}{}</div></div>)", beside,
                     outputs_section(diagnosis, when), is_narrow ? confusion : "") +
         trace_charts(diagnosis) + (is_narrow ? "" : confusion);
}

std::string findings_of(const History& run) {
  const Evaluation* best = run.best();
  std::string scores = best != nullptr ? scores_section(run, *best) : "";
  if (!run.diagnosis) {
    return scores;
  }
  const bool is_best = best != nullptr && best->step == run.diagnosis->step;
  return findings(
      *run.diagnosis,
      fmt::format("At step {}, of the {} weights.", run.diagnosis->step, is_best ? "best" : "last"),
      scores);
}

}  // namespace convoy
