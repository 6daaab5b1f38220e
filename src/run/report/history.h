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

struct History {
  Path folder;
  std::vector<JobRecord> jobs;  // never empty
  bool alive = false;
  std::int64_t step = 0;
  // Against epochs. The first three are averaged down to a few hundred points.
  Series loss, lr, images_per_s, val_loss, top1, top5;
  double rate = 0;                 // the median images a second of the last job that made steps
  std::vector<RankMetrics> ranks;  // over that job
  std::vector<std::string> hosts;  // likewise
  std::optional<Diagnosis> diagnosis;

  std::string name() const;
  // running, finished, stopped, failed or interrupted
  std::string state() const;
  // Nothing is chosen on a test split: there it is the last.
  std::optional<Point> best() const;
  // In steps alone; nothing before the first.
  std::optional<double> seconds_left() const;
};

bool is_run_folder(const Path& path);
// The runs directly under a sweep's root, with 2 before 10.
std::vector<Path> runs_under(const Path& root);
// Throws an InputError if it is none.
History read_history(const Path& folder);

}  // namespace convoy
