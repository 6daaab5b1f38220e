// The time and the GPU hours that a run has taken, over all its jobs.
#pragma once

#include "run/report/job_log.h"
#include "run/report/records.h"

namespace convoy {

// Up to the moment at which the job had run for so long.
Spending spending_at(const JobRecord& job, double seconds);
// Up to the end of `last_job`, or if it has recorded none, up to its last figures in the metrics.
Spending read_spending(const Path& run, const JobRecord& last_job);
// For a job that goes on with the run: notes in it what the earlier ones have spent.
void carry_spending(const Path& run, JobRecord& job);

// "0:21:42", "2.89 GPU hours", and both.
std::string describe_time(const Spending& spent);
std::string describe_gpu_hours(const Spending& spent);
std::string describe(const Spending& spent);
// "top-1 75.90%"
std::string describe(const Goal& goal);
// "top-1 75.90% in epoch 35, with 75.93%, after 0:21:42 and 2.89 GPU hours"
std::string describe(const GoalRecord& record);

}  // namespace convoy
