// What a run's folder says of it, read without disturbing a job that is at work there.
#pragma once

#include <optional>

#include "run/report/bottleneck.h"
#include "run/report/job_log.h"
#include "run/report/records.h"

namespace convoy {

struct Point {
  double x = 0;
  double y = 0;
};
using Series = std::vector<Point>;

struct Evaluation {
  std::int64_t step = 0;
  double epoch = 0;
  Scores scores;
  Scores training;
  bool is_best = false;  // so far
};

struct History {
  Path folder;
  std::vector<JobRecord> jobs;  // never empty
  bool alive = false;
  std::int64_t step = 0;
  // Against epochs, and averaged down to a few hundred points.
  Series loss, lr, images_per_s;
  std::vector<Evaluation> evaluations;
  std::optional<GoalRecord> reached;  // the last goal of --stop-at that was
  Spending spent;
  double rate = 0;   // the median images a second of the last job that made steps, at its last size
  ImageSize size;    // that size, if the run has a schedule of them
  RankTotals ranks;  // over that job
  std::vector<std::string> hosts;      // likewise
  std::optional<Diagnosis> diagnosis;  // of the best weights, or else of the last evaluation

  std::string name() const;
  // running, finished, stopped, failed or interrupted
  std::string state() const;
  bool ended_early() const { return state() == "finished" && step < jobs.back().steps; }
  // The option that ended it early.
  const char* ended_by() const {
    return reached && reached->step == step ? "--stop-at" : "--patience";
  }
  // The goal of --stop-at, unless that is off or has been reached.
  std::string open_goal() const;
  // Empty if it was not set.
  std::string setting(const std::string& key) const;
  Task task() const;
  const Metric& best_by() const;
  // That of best.safetensors; null if there is none.
  const Evaluation* best() const;
  Series series(const Metric& metric, Scores Evaluation::* part = &Evaluation::scores) const;
  std::vector<std::string> doubts() const;
  // Lines on the best weights: their scores, and any doubts.
  std::vector<std::string> verdict() const;
  // In steps alone; nothing before the first.
  std::optional<double> seconds_left() const;
};

bool is_run_folder(const Path& path);
// The runs directly under a sweep's root, with 2 before 10.
std::vector<Path> runs_under(const Path& root);
// Throws an InputError if it is none.
History read_history(const Path& folder);

}  // namespace convoy
