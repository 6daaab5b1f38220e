#include "run/report/spending.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "run/report/metrics_log.h"

namespace convoy {

Spending spending_at(const JobRecord& job, double seconds) {
  return job.earlier_seconds < 0
             ? Spending()
             : Spending{job.earlier_seconds, job.earlier_gpu_hours}.after(seconds, job.gpus);
}

Spending read_spending(const Path& run, const JobRecord& last_job) {
  if (last_job.earlier_seconds < 0) {
    return {};
  }
  const double logged = last_elapsed(run / kMetricsFile) - last_job.earlier_seconds;
  return spending_at(last_job, std::max(last_job.seconds, logged));
}

void carry_spending(const Path& run, JobRecord& job) {
  const std::vector<JobRecord> jobs = read_jobs(run);
  const Spending earlier = jobs.empty() ? Spending() : read_spending(run, jobs.back());
  const bool is_known = !std::isnan(earlier.seconds);
  job.earlier_seconds = is_known ? earlier.seconds : -1;
  job.earlier_gpu_hours = is_known ? earlier.gpu_hours : 0;
}

std::string describe_time(const Spending& spent) {
  return spent.seconds < 100 ? fmt::format("{:.1f} s", spent.seconds) : clock_time(spent.seconds);
}

std::string describe_gpu_hours(const Spending& spent) {
  const double hours = spent.gpu_hours;
  return fmt::format("{:.{}f} GPU hours", hours, hours == 0 ? 0 : hours < 1 ? 4 : 2);
}

std::string describe(const Spending& spent) {
  return std::isnan(spent.seconds)
             ? "an unknown time, since an earlier job did not record its own"
             : fmt::format("{} and {}", describe_time(spent), describe_gpu_hours(spent));
}

std::string describe(const Goal& goal) {
  return fmt::format("{} {}", goal.metric.title, goal.metric.show(goal.value));
}

std::string describe(const GoalRecord& record) {
  return fmt::format("{} in epoch {}, with {}, after {}", describe(record.goal), record.epoch,
                     record.goal.metric.show(record.value), describe(record.spent));
}

}  // namespace convoy
