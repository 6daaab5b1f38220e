#include "run/setup/slurm_attempt.h"

#include "base/agreement.h"
#include "base/text.h"
#include "run/report/job_log.h"
#include "run/train/attempts.h"

namespace convoy {

LockOwner attempt_of(const Environment& environment) {
  LockOwner attempt = LockOwner::this_process();
  attempt.job = environment.text("SLURM_JOB_ID");
  attempt.restarts = parse_number<int>(environment.text("SLURM_RESTART_COUNT")).value_or(0);
  return attempt;
}

void note_failures_in(const Session& session, const Path& run) {
  World& world = session.world();
  const std::vector<std::string> nodes =
      world.gather(session.environment().get("SLURMD_NODENAME").value_or(host_name()));
  const LockOwner attempt = attempt_of(session.environment());
  if (attempt.job.empty()) {
    return;
  }
  world.set_failure_recorder([=, rank = world.rank()](const Failure& failure) {
    // Bad input before the job has its folder is every rank's status, and leaves nothing behind.
    const bool found_late = failure.status == kExitBadInput && [&] {
      const LockOwner holder = LockOwner::of(run / kLockFile);
      return holder.job == attempt.job && path_exists(run / kJobsFile);
    }();
    if (failure.sick_rank || failure.is_final || found_late) {
      leave_failure_note(run, rank,
                         {attempt.job, attempt.restarts, failure.status,
                          failure.sick_rank ? nodes[*failure.sick_rank] : ""});
    }
  });
}

}  // namespace convoy
