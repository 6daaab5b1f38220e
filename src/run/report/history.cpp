#include "run/report/history.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "base/container.h"
#include "base/error.h"
#include "base/lease.h"
#include "base/quantile.h"
#include "base/text.h"
#include "run/report/diagnosis_file.h"
#include "run/report/metrics_log.h"
#include "run/report/spending.h"

namespace convoy {
namespace {

constexpr std::size_t kMostPoints = 400;
constexpr double kMostRanks = 1 << 16;

std::string_view word_after(std::string_view line, std::string_view key) {
  const std::size_t at = line.find(key);
  const std::size_t quote = at == std::string_view::npos ? at : line.find('"', at + key.size());
  line.remove_prefix(std::min(quote, line.size() - 1) + 1);
  return line.substr(0, line.find('"'));
}

RankMetrics figures_in(std::string_view line, std::string_view suffix) {
  RankMetrics figures;
  for (const RankMetric& figure : kRankMetrics) {
    figures.*figure.field = number_after(line, fmt::format(R"("{}{}":)", figure.name, suffix));
  }
  return figures;
}

void add_point(Series& series, double x, double y) {
  if (std::isfinite(y)) {
    series.push_back({x, y});
  }
}

Series thinned(const Series& series) {
  Series means;
  const std::size_t count = std::min(series.size(), kMostPoints);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t begin = series.size() * i / count;
    const std::span own = std::span(series).subspan(begin, series.size() * (i + 1) / count - begin);
    Point sum;
    for (const Point& point : own) {
      sum = {sum.x + point.x, sum.y + point.y};
    }
    means.push_back(
        {sum.x / static_cast<double>(own.size()), sum.y / static_cast<double>(own.size())});
  }
  return means;
}

class MetricsReader {
 public:
  explicit MetricsReader(History& history) : history_(history) {}

  void read(std::string_view text) {
    for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
         text.remove_prefix(end + 1)) {
      read_line(text.substr(0, end));
      count_progress();
    }
    for (Series* series : {&history_.loss, &history_.lr, &history_.images_per_s}) {
      *series = thinned(*series);
    }
    history_.rate = rates_.empty() ? 0 : median(std::move(rates_));
  }

 private:
  void read_line(std::string_view line) {
    const double step = number_after(line, R"("step":)");
    if (!(step >= 1 && step < 1e18)) {
      return;
    }
    const double epochs = step / static_cast<double>(history_.jobs.back().steps_per_epoch);
    const std::string_view event = word_after(line, R"("event":)");
    if (event == "step") {
      enter_step(static_cast<std::int64_t>(step));
      const double rate = number_after(line, R"("images_per_s":)");
      add_point(history_.loss, epochs, number_after(line, R"("loss":)"));
      add_point(history_.lr, epochs, number_after(line, R"("lr":)"));
      add_point(history_.images_per_s, epochs, rate);
      if (rate > 0) {
        rates_.push_back(rate);
      }
    } else if (const double rank = number_after(line, R"("rank":)");
               event == "system" && rank >= 0 && rank < kMostRanks) {
      history_.ranks.add(static_cast<int>(rank), figures_in(line, ""));
    } else if (event == "ranks") {
      history_.ranks.add_mean(figures_in(line, "_mean"));
    } else if (event == "eval") {
      read_evaluation(line, static_cast<std::int64_t>(step), epochs);
    } else if (event == "reached") {
      read_goal(line, static_cast<std::int64_t>(step));
    }
  }

  void read_goal(std::string_view line, std::int64_t step) {
    if (const Metric* metric = find_metric(word_after(line, R"("metric":)"))) {
      history_.reached = {
          step,
          ceil_div(step, history_.jobs.back().steps_per_epoch),
          {*metric, number_after(line, R"("goal":)")},
          number_after(line, R"("value":)"),
          {number_after(line, R"("seconds":)"), number_after(line, R"("gpu_hours":)")}};
    }
  }

  void read_evaluation(std::string_view line, std::int64_t step, double epochs) {
    const JobRecord& job = history_.jobs.back();
    const auto scores = [&](std::string_view prefix) {
      const auto number = [&](const char* key) {
        return number_after(line, fmt::format(R"("{}{}":)", prefix, key));
      };
      const double samples = number("samples");
      Scores own{history_.task(), job.outputs,
                 samples > 0 && samples < 1e18 ? std::llround(samples) : 0};
      for (const Metric& metric : metrics_of(own.task)) {
        own.values[metric.key] = number(metric.key);
      }
      return own;
    };
    Evaluation own{step, epochs, scores(""), scores(kOfTraining),
                   line.find(R"("best": true)") != std::string_view::npos};
    // A record that does not say is of a release that kept the first of equals.
    if (const Evaluation* best = history_.best();
        line.find(R"("best":)") == std::string_view::npos) {
      const Metric& metric = history_.best_by();
      own.is_best = best == nullptr || job.val_is_test || own.scores[metric] > best->scores[metric];
    }
    history_.evaluations.push_back(std::move(own));
  }

  // A step belongs to the last job that started before it.
  void enter_step(std::int64_t step) {
    history_.step = step;
    const auto job = std::find_if(history_.jobs.rbegin(), history_.jobs.rend(),
                                  [&](const JobRecord& own) { return own.step < step; });
    if (job != history_.jobs.rend() && &*job != job_) {
      job_ = &*job;
      history_.hosts = job->hosts;
      history_.ranks.clear();
      rates_.clear();
    }
    if (job_ != nullptr && job_->sizes.at(step - 1) != history_.size) {
      history_.size = job_->sizes.at(step - 1);
      rates_.clear();
    }
  }

  History& history_;
  const JobRecord* job_ = nullptr;
  std::vector<double> rates_;
};

}  // namespace

std::string History::name() const {
  const Path whole = std::filesystem::absolute(folder).lexically_normal();
  return (whole.has_filename() ? whole : whole.parent_path()).filename();
}

std::string History::state() const {
  const std::string& outcome = jobs.back().outcome;
  return !outcome.empty() ? outcome : alive ? "running" : "interrupted";
}

std::string History::setting(const std::string& key) const {
  const auto& settings = jobs.back().settings;
  return settings.contains(key) ? settings.at(key) : "";
}

std::string History::open_goal() const {
  const std::string goal = setting("stop-at");
  return lower_case(goal) == "none" || (reached && reached->step == step) ? "" : goal;
}

Task History::task() const {
  const auto found = std::ranges::find(kTaskNames, jobs.back().task);
  return found == kTaskNames.end() ? Task::classes : static_cast<Task>(found - kTaskNames.begin());
}

const Metric& History::best_by() const {
  const Metric* chosen = find_metric(task(), setting("best-by"));
  return chosen != nullptr ? *chosen : metrics_of(task()).front();
}

const Evaluation* History::best() const {
  const auto found =
      std::find_if(evaluations.rbegin(), evaluations.rend(), std::mem_fn(&Evaluation::is_best));
  return found == evaluations.rend() ? nullptr : &*found;
}

Series History::series(const Metric& metric, Scores Evaluation::* part) const {
  Series points;
  for (const Evaluation& evaluation : evaluations) {
    add_point(points, evaluation.epoch, (evaluation.*part)[metric]);
  }
  return points;
}

std::vector<std::string> History::doubts() const {
  return diagnosis ? doubts_about(*diagnosis) : std::vector<std::string>();
}

std::vector<std::string> History::verdict() const {
  const Evaluation* own = best();
  if (own == nullptr) {
    return {};
  }
  std::vector<std::string> lines = doubts();
  lines.insert(
      lines.begin(),
      fmt::format("epoch {:.4g}, {}: {}", own->epoch,
                  jobs.back().val_is_test ? "the last" : std::string("by ") + best_by().title,
                  describe(own->scores)));
  return lines;
}

std::optional<double> History::seconds_left() const {
  const JobRecord& job = jobs.back();
  const double steps = ended_early() ? 0 : job.sizes.steps_like(size, step, job.steps);
  return rate > 0 ? std::optional(steps * job.global_batch / rate) : std::nullopt;
}

bool is_run_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path / kMetricsFile, ignored);
}

std::vector<Path> runs_under(const Path& root) {
  std::error_code ignored;
  std::vector<Path> runs;
  std::ranges::copy_if(std::filesystem::directory_iterator(root, ignored), std::back_inserter(runs),
                       is_run_folder);
  std::ranges::sort(
      runs, [](const Path& a, const Path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return runs;
}

History read_history(const Path& folder) {
  History history{folder, read_jobs(folder)};
  if (!is_run_folder(folder) || history.jobs.empty()) {
    throw InputError("{} has no {}; give the --out of a `convoy train` that has started{}",
                     folder.string(), is_run_folder(folder) ? kJobsFile : kMetricsFile,
                     mount_hint(folder));
  }
  history.alive = Lease::is_held(folder / kLockFile);
  history.step = history.jobs.back().step;
  history.hosts = history.jobs.back().hosts;
  MetricsReader(history).read(read_text_if_any(folder / kMetricsFile));
  history.spent = read_spending(folder, history.jobs.back());
  const Evaluation* best = history.best();
  history.diagnosis = read_diagnosis(folder, best != nullptr ? best->step : -1);
  return history;
}

}  // namespace convoy
