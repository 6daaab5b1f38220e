#include "run/report/page.h"

#include <algorithm>
#include <cmath>

#include "base/overwriting.h"
#include "base/text.h"
#include "run/report/chart.h"
#include "run/report/comparison_page.h"
#include "run/report/diagnosis_sections.h"
#include "run/report/html.h"
#include "run/report/job_sections.h"
#include "run/report/page_parts.h"
#include "run/report/spending.h"

namespace convoy {
namespace {

using html::Chart;
using html::Tone;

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

}  // namespace

bool is_page(const Path& path) { return starting_with(html::document_start())(path); }

std::string render_page(const std::vector<History>& runs) {
  return runs.size() > 1 ? comparison_of(runs) : page_of(runs);
}

}  // namespace convoy
