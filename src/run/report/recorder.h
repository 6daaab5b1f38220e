// Hands a job's records to all that shows them: the observer, the metrics files and TensorBoard.
#pragma once

#include "base/stopwatch.h"
#include "run/report/bottleneck.h"
#include "run/report/event_file.h"
#include "run/report/job_log.h"
#include "run/report/metrics_csv.h"
#include "run/report/metrics_log.h"
#include "run/report/observer.h"

namespace convoy {

// Rank 0 alone has one.
class Recorder {
 public:
  // `confirm` throws if the folder is no longer this job's.
  Recorder(const Path& run, MetricsLog& log, JobRecord job, bool evaluated, std::int64_t log_every,
           Observer& observer, std::function<void()> confirm);

  const JobRecord& job() const { return job_; }

  // `ranks` is null unless they were measured at this step. Only a verdict allocates.
  void record(const StepRecord& record, const RankFigures* ranks);
  void record(const EvalRecord& record);
  void record(const GoalRecord& record);
  // With `keep`, TensorBoard gets the images too.
  void record(const Diagnosis& diagnosis, bool is_best, bool keep);
  // What has been recorded must be in the files before a checkpoint is.
  void flush();

  // Says what held the job back, and records how it ended, after so many `seconds`.
  void end(const std::string& outcome, const std::string& message, double seconds);

 private:
  void record_ranks(const StepRecord& record, const RankFigures& ranks);

  Path run_;
  MetricsLog& log_;
  JobRecord job_;
  Resumption from_;
  MetricsCsv csv_;
  EventFile events_;
  Observer& observer_;
  std::function<void()> confirm_;
  Stopwatch since_confirming_;
  RankTotals totals_;  // over the job
  RankTotals recent_;  // since the bottleneck was last looked for
  Bottleneck::Kind announced_ = Bottleneck::Kind::none;
};

}  // namespace convoy
