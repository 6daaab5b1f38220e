#include "run/report/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/overwriting.h"
#include "base/text.h"
#include "run/report/comparison.h"
#include "run/report/diagnosis_sections.h"

namespace convoy {
namespace {

using html::escaped;

std::string notice(const std::string& text, bool warns) {
  return text.empty() ? ""
                      : fmt::format(R"(<div class="card notice{}">{}</div>)", warns ? " warn" : "",
                                    escaped(text));
}

std::string test_data_notice(const std::vector<History>& runs) {
  const bool any = std::ranges::any_of(
      runs, [](const History& run) { return run.jobs.back().val_is_test && run.best(); });
  return notice(
      any ? "The scores are on the test split, since the data has no validation split. So the last "
            "one stands for a run; to choose weights or settings, pack with --val-fraction."
          : "",
      true);
}

std::string overview_cards(const History& run) {
  const JobRecord& job = run.jobs.back();
  std::string cards;
  const auto add = [&](const char* label, const std::string& value, const std::string& detail) {
    cards += fmt::format(R"(<div class="card"><small>{}</small><b>{}</b><small>{}</small></div>)",
                         label, escaped(value), escaped(detail));
  };
  const std::optional<double> left = run.seconds_left();
  add("State", run.state(),
      left && *left > 0 ? clock_time(*left) + " left"
                        : fmt::format("in {} job(s)", run.jobs.size()));
  add("Progress", fmt::format("{}%", 100 * run.step / std::max<std::int64_t>(job.steps, 1)),
      fmt::format("step {} of {}", with_commas(run.step), with_commas(job.steps)));
  if (const std::optional<Point> best = run.best()) {
    if (!job.val_is_test) {
      add("Best top-1", fmt::format("{:.2f}%", best->y), fmt::format("at epoch {:.4g}", best->x));
    }
    add(job.val_is_test ? "Test top-1" : "Last top-1", fmt::format("{:.2f}%", run.top1.back().y),
        fmt::format("at epoch {:.4g}", run.top1.back().x));
  }
  if (run.rate > 0) {
    add("Images a second", with_commas(std::llround(run.rate)),
        fmt::format("on {} rank(s)", run.hosts.size()));
  }
  return fmt::format(R"(<div class="grid facts">{}</div>)", cards);
}

std::string curves_of(const History& run) {
  const bool on_test = run.jobs.back().val_is_test;
  return html::chart("Loss",
                     {{"training", &run.loss}, {on_test ? "test" : "validation", &run.val_loss, 1}},
                     true) +
         html::chart(on_test ? "Test accuracy, %" : "Validation accuracy, %",
                     {{"top-1", &run.top1, 1}, {"top-5", &run.top5, 2}}, false) +
         html::chart("Learning rate", {{"", &run.lr}}, true) +
         html::chart("Images a second", {{"", &run.images_per_s}}, true);
}

std::string overlaid_curves(const std::vector<History>& runs) {
  const std::vector<std::string> names = names_of(runs);
  const auto overlay = [&](const char* title, Series History::* series, bool from_zero) {
    std::vector<html::Curve> curves;
    curves.reserve(runs.size());
    for (std::size_t i = 0; i < runs.size(); ++i) {
      curves.push_back({names[i], &(runs[i].*series), i, i >= html::kColours});
    }
    return html::chart(title, curves, from_zero);
  };
  return overlay("Training loss", &History::loss, true) +
         overlay(runs.front().jobs.back().val_is_test ? "Test top-1, %" : "Validation top-1, %",
                 &History::top1, false) +
         overlay("Learning rate", &History::lr, true) +
         overlay("Images a second", &History::images_per_s, true);
}

std::string ranks_section(const History& run) {
  const bool gpus = std::ranges::any_of(
      run.ranks, [](const RankMetrics& own) { return std::isfinite(own.gpu_memory_usage); });
  const auto cell = [](double value, const char* unit) {
    return std::isfinite(value) ? fmt::format("<td>{:.0f}{}</td>", value, unit) : "<td></td>";
  };
  std::string rows = fmt::format(
      "<tr><th>rank</th><th>host</th><th></th><th>compute</th><th>data</th><th>communication</"
      "th><th>CPU</th><th>memory</th>{}</tr>",
      gpus ? "<th>GPU</th><th>GPU memory</th><th>power</th>" : "");
  for (std::size_t rank = 0; rank < run.ranks.size(); ++rank) {
    const RankMetrics& own = run.ranks[rank];
    std::string bar;
    std::string cells;
    for (std::size_t colour = 0;
         const double seconds : {own.compute, own.data_wait, own.comm_wait}) {
      bar += fmt::format(R"(<i class="{}" style="width: {:.1f}%"></i>)", html::colour(colour++),
                         100 * seconds / own.seconds);
      cells += cell(100 * seconds / own.seconds, "%");
    }
    cells += cell(own.cpu_usage, "%") + cell(own.mem_usage, "&nbsp;MiB");
    cells += gpus ? cell(own.gpu_utilization, "%") + cell(own.gpu_memory_usage, "&nbsp;MiB") +
                        cell(own.gpu_power, "&nbsp;W")
                  : "";
    rows += fmt::format(R"(<tr><td>{}</td><td>{}</td><td><div class="bar">{}</div></td>{}</tr>)",
                        rank, rank < run.hosts.size() ? escaped(run.hosts[rank]) : "", bar, cells);
  }
  return run.ranks.empty()
             ? ""
             : html::section(
                   "Time by rank",
                   "Over the last job's training steps. A CPU figure of 100% is one core.",
                   html::key(0, "compute") + html::key(1, "waiting for data") +
                       html::key(2, "waiting for other ranks") +
                       fmt::format(R"(<table class="split">{}</table>)", rows));
}

std::string settings_section(const JobRecord& job) {
  std::string lines;
  for (const auto& [name, value] : job.settings) {
    lines += value.empty()
                 ? ""
                 : fmt::format("<div><span>{}</span> {}</div>", escaped(name), escaped(value));
  }
  return html::section("Settings", "", fmt::format(R"(<div class="settings">{}</div>)", lines));
}

std::string fast_paths_section(const JobRecord& job) {
  std::string markup;
  for (const std::string& line : job.fast_paths) {
    markup += fmt::format("<p>{}</p>", escaped(line));
  }
  for (const std::string& line : job.dropped) {
    markup += notice(line, true);
  }
  return markup.empty()
             ? ""
             : html::section("Fast paths", "What the last job used, and what it dropped and why.",
                             markup);
}

std::string jobs_section(const History& run) {
  html::Rows rows = {{"started", "from step", "ended", "Slurm job", "hosts", "device", "Convoy",
                      "libraries", "dataset checksum"}};
  for (const JobRecord& job : run.jobs) {
    std::vector<std::string> hosts = job.hosts;
    hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
    rows.push_back({job.started, std::to_string(job.step),
                    &job == &run.jobs.back() ? run.state()
                    : job.outcome.empty()    ? "interrupted"
                                             : job.outcome,
                    job.slurm_job,
                    fmt::format("{} rank(s) on {}", job.hosts.size(), join(hosts, ", ")),
                    job.device + (job.driver.empty() ? "" : ", driver " + job.driver),
                    fmt::format("{}, commit {}", job.version, job.commit), job.libraries,
                    job.dataset_checksum});
  }
  return html::section("Jobs", "One row for each start and restart.", html::table(rows));
}

std::string details_of(const History& run) {
  return ranks_section(run) + (run.diagnosis ? diagnosis_sections(*run.diagnosis) : "") +
         fast_paths_section(run.jobs.back()) + settings_section(run.jobs.back()) +
         jobs_section(run);
}

std::string in_grid(const std::string& markup) {
  return fmt::format(R"(<div class="grid">{}</div>)", markup);
}

}  // namespace

bool is_page(const Path& path) { return starting_with(html::document_start())(path); }

std::string render_page(const std::vector<History>& runs) {
  const History& first = runs.front();
  if (runs.size() > 1) {
    const html::Rows scaling = tabulate_scaling(runs, ScalingRows::comparable);
    return html::document(
        fmt::format("{} runs", runs.size()),
        test_data_notice(runs) +
            html::section("Runs", "With the settings in which they differ.",
                          html::table(summarise(runs))) +
            in_grid(overlaid_curves(runs)) +
            (scaling.empty() ? ""
                             : html::section("Scaling",
                                             "Efficiency is speed for a rank, beside the run of "
                                             "that model with the fewest ranks.",
                                             html::table(scaling))) +
            fmt::format("<br><h1>{}</h1>", escaped(first.name())) + details_of(first));
  }
  JobRecord job = first.jobs.back();
  const Bottleneck bottleneck = find_bottleneck(first.ranks, first.hosts);
  return html::document(
      first.name(),
      fmt::format("<p>{} on {}, global batch {}, {}, {}</p>", escaped(job.settings["model"]),
                  escaped(job.settings["data"]), job.global_batch,
                  escaped(job.settings["precision"]), escaped(job.device)) +
          overview_cards(first) + notice(job.outcome == "failed" ? job.message : "", true) +
          notice(bottleneck.sentence, bottleneck.kind != Bottleneck::Kind::none) +
          test_data_notice(runs) + in_grid(curves_of(first)) + details_of(first));
}

}  // namespace convoy
