// jobs.jsonl: each job that has worked on a run.
#pragma once

#include <map>

#include "base/file.h"
#include "base/size_schedule.h"

namespace convoy {

inline constexpr const char* kJobsFile = "jobs.jsonl";
inline constexpr const char* kLockFile = ".lock";
// In the message of a job that no restart would save.
inline constexpr std::string_view kDiverged = "training diverged";

struct JobRecord {
  std::string started;     // UTC, as in ISO 8601
  std::int64_t step = 0;   // that it took the run up at
  std::int64_t steps = 0;  // of the whole run
  std::int64_t steps_per_epoch = 1;
  int global_batch = 1;
  std::string version, commit, slurm_job, device, driver, libraries, dataset_checksum;
  std::vector<std::string> hosts;  // by rank
  std::map<std::string, std::string> settings;
  std::vector<std::string> fast_paths, dropped;  // sentences
  bool val_is_test = false;
  std::string task = "classes";
  int outputs = 0;             // if it is known
  int folds = 0;               // that the data has
  std::string folds_checksum;  // which all folds of one division share
  SizeSchedule sizes;
  int gpus = 0;
  double earlier_seconds = -1;  // of the run's earlier jobs; negative if that is unknown
  double earlier_gpu_hours = 0;
  double seconds = 0;             // its own, when it was recorded
  double evaluation_seconds = 0;  // of those
  std::string outcome;  // finished, stopped or failed; empty until it ends, or if it was killed
  std::string message;

  bool diverged() const {
    return outcome == "failed" && message.find(kDiverged) != std::string::npos;
  }
};

// A job is recorded when it starts, and again when it ends.
// `guard` is called once the file is open, and may throw.
void record_job(const Path& run, const JobRecord& job, const std::function<void()>& guard = [] {});
// For a finished run whose job was killed between its last checkpoint and that second record.
void close_killed_job(const Path& run);
std::vector<JobRecord> read_jobs(const Path& run);

}  // namespace convoy
