#include "run/api/triage.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "run/checkpoint/store.h"
#include "run/report/job_log.h"
#include "run/setup/slurm_attempt.h"
#include "run/train/attempts.h"

namespace convoy {
namespace {

constexpr const char* kBadInput = "the input is bad, and would be again";

// A fault that all of several nodes have is none of theirs.
std::vector<std::string> sick_nodes_in(const std::vector<FailureNote>& notes, std::size_t nodes) {
  std::set<std::string> sick;
  for (const FailureNote& note : notes) {
    sick.insert(note.sick_node);
  }
  return sick.size() > 1 && sick.size() >= nodes ? std::vector<std::string>()
                                                 : std::vector(sick.begin(), sick.end());
}

// One job may finish a run, and then extend it.
bool has_length_of(JobRecord job, const TrainSpec& spec) {
  return (!spec.epochs.given() || job.settings["epochs"] == spec.epochs.text()) &&
         job.settings["max-steps"] == spec.max_steps.text();
}

TriageResult judge(const TriageSpec& spec, const Environment& environment) {
  const Path& run = *spec.train.out;
  const LockOwner attempt = attempt_of(environment);
  std::vector<JobRecord> own = read_jobs(run);
  std::erase_if(own, [&](const JobRecord& job) { return job.slurm_job != attempt.job; });
  const std::vector<FailureNote> notes = take_failure_notes(run, attempt);
  if (!own.empty() && own.back().outcome == "finished" && has_length_of(own.back(), spec.train)) {
    return {"done", "the run is finished"};
  }
  if (!own.empty() && own.back().diverged()) {
    return {"stop", "the run has diverged, and would again"};
  }
  if (const auto note = std::ranges::find(notes, "", &FailureNote::sick_node);
      note != notes.end()) {
    return {"stop",
            note->status == kExitBadInput ? kBadInput : "the run's folder was moved or removed"};
  }
  const std::int64_t step = CheckpointStore(run).newest_step();
  const int stalls = count_stalls(run, attempt, own.empty() ? step : own.front().step, step);
  if (stalls >= *spec.max_stalls) {
    return {"stop", fmt::format("{} attempts in a row made no progress", stalls)};
  }
  if (*spec.status == kExitStopped) {
    return {"requeue",
            "the run has saved and stopped on request, as it does before the job's time limit; "
            "status 75 is no failure"};
  }
  return {"requeue", fmt::format("the job failed with status {}", *spec.status),
          sick_nodes_in(notes, environment.integer("SLURM_JOB_NUM_NODES").value_or(1))};
}

}  // namespace

TriageResult triage(const TriageSpec& spec, const Environment& environment) {
  if (*spec.status == 0) {
    return {"done", "the run is finished"};
  }
  if (*spec.status == kExitBadInput) {
    return {"stop", kBadInput};
  }
  const Path& run = *spec.train.out;
  if (const Path lock = run / kLockFile;
      Lease::is_held(lock) && LockOwner::of(lock).job != attempt_of(environment).job) {
    return {"stop", "another job has the run's folder"};
  }
  const TriageResult result = judge(spec, environment);
  if (result.verdict != "requeue") {
    forget_attempts(run);
    ::rmdir(run.c_str());  // if the notes were all that it had
  }
  return result;
}

}  // namespace convoy
