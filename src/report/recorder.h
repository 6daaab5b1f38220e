// Hands a job's records to all that shows them: the console, the metrics files and TensorBoard.
#pragma once

#include "report/bottleneck.h"
#include "report/console.h"
#include "report/event_file.h"
#include "report/journal.h"
#include "report/metrics_csv.h"
#include "report/metrics_log.h"

namespace convoy {

// Rank 0 alone has one.
class Recorder {
 public:
  Recorder(const Path& run, MetricsLog& log, JobRecord job, bool evaluated, std::int64_t log_every);

  // `ranks` is empty unless they were measured at this step. Only a verdict allocates.
  void record(const StepRecord& record, std::span<const RankFigures> ranks);
  void record(const EvalRecord& record);
  // With `keep`, TensorBoard gets the images too.
  void record(const Diagnosis& diagnosis, bool keep);
  // What has been recorded must be in the files before a checkpoint is.
  void flush();

  // Says what held the job back, and records how it ended.
  void end(const std::string& outcome, const std::string& message);

 private:
  void record_ranks(const StepRecord& record, std::span<const RankFigures> ranks);

  Path run_;
  MetricsLog& log_;
  JobRecord job_;
  Resumption from_;
  MetricsCsv csv_;
  EventFile events_;
  Console console_;
  std::vector<RankFigures> totals_;  // over the job
  std::vector<RankFigures> recent_;  // since the bottleneck was last looked for
  Bottleneck::Kind announced_ = Bottleneck::Kind::none;
};

}  // namespace convoy
