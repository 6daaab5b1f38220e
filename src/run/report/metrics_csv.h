// metrics.csv: a row for each step, and one more for each evaluation of classes.
#pragma once

#include "run/report/log_file.h"
#include "run/report/records.h"

namespace convoy {

inline constexpr std::string_view kCsvHeader =
    "epoch,batch_idx,num_samples,percentage_completed,loss,time_elapsed,learning_rate,accuracy,"
    "gpu_utilization,gpu_memory_usage,cpu_usage,mem_usage\n";

class MetricsCsv {
 public:
  // Goes on from there, and drops the rows beyond it.
  MetricsCsv(const Path& path, const Resumption& from);

  // With the ranks' mean, if they were measured at this step.
  void write(const StepRecord& record, const RankMetrics& mean);
  void write(const EvalRecord& record);
  void flush() { file_.flush(); }

 private:
  void write_row(std::int64_t step, std::initializer_list<double> rest);

  BufferedFile file_;
  Resumption from_;
  double elapsed_ = 0;  // in the steps of all jobs
};

}  // namespace convoy
