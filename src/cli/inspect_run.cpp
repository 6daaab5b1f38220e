// Says how a run stands.
#include "base/shape.h"
#include "base/text.h"
#include "cli/inspect.h"
#include "cli/json_output.h"
#include "report/bottleneck.h"
#include "report/history.h"

namespace convoy {

void inspect_run(const Path& folder, const Options& options) {
  const History run = read_history(folder);
  const JobRecord& job = run.jobs.back();
  const std::optional<Point> best = run.best();
  const std::optional<double> left = run.seconds_left();
  const std::string bottleneck = find_bottleneck(run.ranks, run.hosts).sentence;
  if (options.flag("json")) {
    print_json({{"state", run.state()},
                {"alive", run.alive},
                {"step", run.step},
                {"steps", job.steps},
                {"jobs", run.jobs.size()},
                {"slurm_job", job.slurm_job},
                {"best_top1", best ? best->y : kUnmeasured},
                {"last_top1", best ? run.top1.back().y : kUnmeasured},
                {"images_per_s", left ? run.rate : kUnmeasured},
                {"seconds_left", left.value_or(kUnmeasured)},
                {"bottleneck", bottleneck}});
    return;
  }
  fmt::print("state     {}; {}\n", printable(run.state()),
             run.alive ? "a job is alive in it" : "no job is alive in it");
  if (job.outcome == "failed" || job.outcome == "stopped") {
    fmt::print("          {}\n", printable(job.message));
  } else if (job.outcome.empty() && !run.alive) {
    fmt::print(
        "          its job was killed; a requeue or the same command goes on from the last "
        "checkpoint\n");
  }
  if (!job.slurm_job.empty()) {
    fmt::print(
        "job       {}{}\n", printable(job.slurm_job),
        run.alive || job.outcome == "finished" ? "" : "; squeue shows whether it will run again");
  }
  fmt::print("progress  step {} of {}, epoch {} of {}, in {} job(s)\n", run.step, job.steps,
             ceil_div(run.step, job.steps_per_epoch), ceil_div(job.steps, job.steps_per_epoch),
             run.jobs.size());
  if (best) {
    fmt::print("top-1     best {:.2f}% at epoch {:.4g}, last {:.2f}%\n", best->y, best->x,
               run.top1.back().y);
  }
  if (left) {
    fmt::print("speed     {:.0f} images/s, {} left\n", run.rate, clock_time(*left));
  }
  fmt::print("{}{}", bottleneck, bottleneck.empty() ? "" : "\n");
}

}  // namespace convoy
