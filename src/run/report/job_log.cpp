#include "run/report/job_log.h"

#include "base/json.h"
#include "base/text.h"
#include "run/report/log_file.h"

namespace convoy {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ImageSize, height, width)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SizeSchedule::Stage, step, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SizeSchedule, stages)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(JobRecord, started, step, steps, steps_per_epoch,
                                                global_batch, version, commit, slurm_job, device,
                                                driver, libraries, dataset_checksum, hosts,
                                                settings, fast_paths, dropped, val_is_test, task,
                                                outputs, folds, folds_checksum, sizes, gpus,
                                                earlier_seconds, earlier_gpu_hours, seconds,
                                                evaluation_seconds, outcome, message)

void record_job(const Path& run, const JobRecord& job, const std::function<void()>& guard) {
  File file = File::append(run / kJobsFile);
  guard();
  cut_back(file, [](std::string_view /*line*/) { return true; });
  file.write(as_json(job) + "\n");
}

std::vector<JobRecord> read_jobs(const Path& run) {
  std::vector<JobRecord> jobs;
  for (const std::string& line : split(read_text_if_any(run / kJobsFile), "\n")) {
    if (const auto job = parse_record<JobRecord>(line); job && job->steps_per_epoch > 0) {
      (job->outcome.empty() || jobs.empty() ? jobs.emplace_back() : jobs.back()) = *job;
    }
  }
  return jobs;
}

void close_killed_job(const Path& run) {
  if (std::vector<JobRecord> jobs = read_jobs(run);
      !jobs.empty() && jobs.back().outcome != "finished") {
    jobs.back().outcome = "finished";
    record_job(run, jobs.back());
  }
}

}  // namespace convoy
