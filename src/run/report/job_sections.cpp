#include "run/report/job_sections.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "run/report/html.h"

namespace convoy {
namespace {

using html::escaped;

std::string ranks_section(const History& run) {
  std::vector<RankFigures::Row> ranks = run.ranks.rows();
  const std::optional<RankMetrics>& mean = run.ranks.mean();
  if (mean) {
    ranks.insert(ranks.begin(), {-1, *mean});
  }
  const bool gpus = std::ranges::any_of(ranks, [](const RankFigures::Row& own) {
    return std::isfinite(own.figures.gpu_memory_usage);
  });
  const auto cell = [](double value, const char* unit) {
    return std::isfinite(value) ? fmt::format("<td>{:.0f}{}</td>", value, unit) : "<td></td>";
  };
  std::string rows = fmt::format(
      "<tr><th>rank</th><th>host</th><th></th><th>compute</th><th>data</th><th>communication</"
      "th><th>CPU</th><th>memory</th>{}</tr>",
      gpus ? "<th>GPU</th><th>GPU memory</th><th>power</th>" : "");
  for (const auto& [rank, own] : ranks) {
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
    rows += fmt::format(
        R"(<tr><td>{}</td><td>{}</td><td><div class="bar">{}</div></td>{}</tr>)",
        rank < 0 ? fmt::format("mean of {}", run.hosts.size()) : std::to_string(rank),
        rank >= 0 && rank < std::ssize(run.hosts) ? escaped(run.hosts[rank]) : "", bar, cells);
  }
  return ranks.empty()
             ? ""
             : html::section(
                   "Time by rank",
                   fmt::format(
                       "Over the last job's training steps{}. A CPU figure of 100% is one core.",
                       mean ? ", with the ranks that were most often the busiest" : ""),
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
    markup += html::notice({line}, html::Tone::warning);
  }
  return markup.empty()
             ? ""
             : html::section("Fast paths", "What the last job used, and what it dropped and why.",
                             markup);
}

std::string describe_hosts(const JobRecord& job) {
  constexpr std::size_t kShown = 16;
  const NodeMap nodes(job.hosts);
  std::vector<std::string> names;
  for (const int leader : nodes.leaders().first(std::min(nodes.leaders().size(), kShown))) {
    names.push_back(job.hosts[leader]);
  }
  const std::size_t more = nodes.leaders().size() - names.size();
  return fmt::format("{} rank(s) on {}{}", job.hosts.size(), join(names, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string jobs_section(const History& run) {
  html::Rows rows = {{"started", "from step", "ended", "Slurm job", "hosts", "device", "Convoy",
                      "libraries", "dataset checksum"}};
  for (const JobRecord& job : run.jobs) {
    rows.push_back({job.started, std::to_string(job.step),
                    &job == &run.jobs.back() ? run.state()
                    : job.outcome.empty()    ? "interrupted"
                                             : job.outcome,
                    job.slurm_job, describe_hosts(job),
                    job.device + (job.driver.empty() ? "" : ", driver " + job.driver),
                    fmt::format("{}, commit {}", job.version, job.commit), job.libraries,
                    job.dataset_checksum});
  }
  return html::section("Jobs", "One row for each start and restart.", html::table(rows));
}

}  // namespace

std::string job_sections(const History& run) {
  return ranks_section(run) + fast_paths_section(run.jobs.back()) +
         settings_section(run.jobs.back()) + jobs_section(run);
}

}  // namespace convoy
