#include "run/report/page.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/overwriting.h"
#include "base/text.h"
#include "run/report/chart.h"
#include "run/report/comparison.h"
#include "run/report/cross_validation.h"
#include "run/report/diagnosis_sections.h"
#include "run/report/job_sections.h"
#include "run/report/spending.h"

namespace convoy {
namespace {

using html::Chart;
using html::Tone;

constexpr std::size_t kMostFacts = 4;
constexpr std::size_t kMostDoubts = 8;

std::string capitalised(std::string text) {
  text.front() =
      text.starts_with("mA") ? text.front() : static_cast<char>(std::toupper(text.front()));
  return text;
}

std::string axis_title(const Metric& metric) {
  return metric.title + std::string(metric.unit == Metric::Unit::percent ? ", %" : "");
}

// The one that the weights are chosen by, and then the task's other main ones.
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
      Tone::warning);
}

// Up to the goal if one was reached, and otherwise in all.
std::string spending_card(const History& run) {
  const Spending& spent = run.reached ? run.reached->spent : run.spent;
  const std::string open = run.open_goal();
  return std::isnan(spent.seconds)
             ? ""
             : html::fact(run.reached ? "Time to " + describe(run.reached->goal) : "Time",
                          describe_time(spent),
                          describe_gpu_hours(spent) +
                              (open.empty() ? "" : fmt::format("; {} is not reached", open)));
}

std::string overview_cards(const History& run) {
  const JobRecord& job = run.jobs.back();
  const std::optional<double> left = run.seconds_left();
  std::string cards =
      html::fact("State", run.state(),
                 left && *left > 0   ? clock_time(*left) + " left"
                 : run.ended_early() ? fmt::format("early, by {}", run.ended_by())
                                     : fmt::format("in {} job(s)", run.jobs.size()));
  cards += html::fact("Progress",
                      fmt::format("{}%", 100 * run.step / std::max<std::int64_t>(job.steps, 1)),
                      fmt::format("step {} of {}", with_commas(run.step), with_commas(job.steps)));
  if (const Evaluation* best = run.best()) {
    for (bool is_first = true;
         const Metric& metric : headline_metrics(run, best->scores.telling())) {
      cards +=
          std::exchange(is_first, false)
              ? html::fact(fmt::format("{} {}", job.val_is_test ? "Test" : "Best", metric.title),
                           metric.show(best->scores[metric]),
                           fmt::format("at epoch {:.4g}", best->epoch))
              : html::fact(capitalised(metric.title), metric.show(best->scores[metric]),
                           "of those weights");
    }
  }
  cards += spending_card(run);
  if (run.rate > 0) {
    cards += html::fact("Images a second", with_commas(std::llround(run.rate)),
                        fmt::format("on {} rank(s)", run.hosts.size()));
  }
  return facts_row(cards);
}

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

// `beside` stands next to the table by class.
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

std::string curves_of(const History& run) {
  const char* held_out = run.jobs.back().val_is_test ? "test" : "validation";
  const Evaluation* best = run.best();
  const std::optional<double> mark =
      best != nullptr && !run.jobs.back().val_is_test ? std::optional(best->epoch) : std::nullopt;
  std::string charts =
      html::draw({.title = "Loss",
                  .curves = {{"training steps", run.loss}, {held_out, run.series(kLossMetric), 1}},
                  .scale = Chart::Scale::error,
                  .mark = mark,
                  .first_is_usual = true});
  for (const Metric& metric :
       best != nullptr ? headline_metrics(run, best->scores.telling()) : std::vector<Metric>()) {
    if (metric.key != std::string_view(kLossMetric.key)) {
      charts += html::draw({capitalised(axis_title(metric)),
                            {{"training", run.series(metric, &Evaluation::training)},
                             {held_out, run.series(metric), 1}},
                            html::scale_for(metric),
                            mark});
    }
  }
  return html::grid(
      charts + html::draw({"Learning rate", {{"", run.lr}}, Chart::Scale::from_zero}) +
      html::draw({"Images a second", {{"", run.images_per_s}}, Chart::Scale::from_zero}));
}

std::string page_of(const std::vector<History>& runs) {
  const History& run = runs.front();
  const JobRecord& job = run.jobs.back();
  const Bottleneck bottleneck = find_bottleneck(run.ranks, run.hosts);
  const bool is_held_back = bottleneck.kind != Bottleneck::Kind::none;
  const std::string speed = html::notice({job.diverged() ? "" : bottleneck.sentence},
                                         is_held_back ? Tone::warning : Tone::plain);
  std::vector<std::string> alarms = run.doubts();
  alarms.insert(alarms.begin(), job.outcome == "failed" ? job.message : "");
  const std::string fold = run.setting("fold");
  return html::document(
      run.name(),
      "<p>" +
          html::escaped(fmt::format("{} on {}{}, global batch {}, {}, {}", run.setting("model"),
                                    run.setting("data"), fold.empty() ? "" : ", fold " + fold,
                                    job.global_batch, run.setting("precision"), job.device)) +
          "</p>" + html::notice(alarms, Tone::alarm) + overview_cards(run) +
          test_data_notice(runs) + (is_held_back ? speed : "") + findings_of(run) + curves_of(run) +
          (run.diagnosis ? gallery_section(*run.diagnosis) : "") + (is_held_back ? "" : speed) +
          job_sections(run));
}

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

}  // namespace

bool is_page(const Path& path) { return starting_with(html::document_start())(path); }

std::string render_page(const std::vector<History>& runs) {
  return runs.size() > 1 ? comparison_of(runs) : page_of(runs);
}

}  // namespace convoy
