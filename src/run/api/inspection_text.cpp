// What `inspect` has found, for people.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "run/api/inspect.h"
#include "run/report/spending.h"

namespace convoy {
namespace {

std::string table_of_outputs(const DatasetHeader& header, std::span<const SplitInfo> splits) {
  const Task task = header.task;
  const bool are_targets = task == Task::regression;
  std::string text = "\n index";
  for (const SplitInfo& split : splits) {
    text += are_targets ? fmt::format("{:>13}{:>10}", split.name + " mean", "sd")
                        : fmt::format("{:>10}", split.name);
  }
  text += are_targets ? "  target\n" : task == Task::classes ? "  class\n" : "  tag\n";
  for (std::size_t i = 0; i < header.classes.size(); ++i) {
    text += fmt::format("{:>6}", i);
    for (const SplitInfo& split : splits) {
      text += are_targets
                  ? fmt::format("{:>13.5g}{:>10.4g}", split.scale.mean[i], split.scale.std[i])
                  : fmt::format("{:>10}", split.class_counts[i]);
    }
    text += fmt::format("  {}\n", printable(header.classes[i]));
  }
  return text;
}

std::string state_of(const History& run) {
  const JobRecord& job = run.jobs.back();
  std::string text = fmt::format("state     {}; {}\n", printable(run.state()),
                                 run.alive ? "a job is alive in it" : "no job is alive in it");
  if (job.outcome == "failed" || job.outcome == "stopped") {
    text += fmt::format("          {}\n", printable(job.message));
  } else if (job.outcome.empty() && !run.alive) {
    text +=
        "          its job was killed; a requeue or the same command goes on from the last "
        "checkpoint\n";
  } else if (run.ended_early()) {
    text += fmt::format("          it ended early, by {}\n", run.ended_by());
  }
  if (!job.slurm_job.empty()) {
    text += fmt::format(
        "job       {}{}\n", printable(job.slurm_job),
        run.alive || job.outcome == "finished" ? "" : "; squeue shows whether it will run again");
  }
  return text + fmt::format("progress  step {} of {}, epoch {} of {}, in {} job(s)\n", run.step,
                            job.steps, ceil_div(run.step, job.steps_per_epoch),
                            ceil_div(job.steps, job.steps_per_epoch), run.jobs.size());
}

}  // namespace

std::string describe(const ShardsInfo& info) {
  std::string text = fmt::format(
      "images  {}, stored as {}\nmean    {:.4f}\nstd     {:.4f}\ntask    {}\n", info.images,
      info.holds_pixels ? "pixels" : "image files", fmt::join(info.normalisation.mean, " "),
      fmt::join(info.normalisation.std, " "), name_of(info.header.task));
  for (const SplitInfo& split : info.splits) {
    text += fmt::format(
        "{:<8}{} samples, {} in {} shard(s){}\n", split.name, with_commas(split.samples),
        human_bytes(split.bytes), split.shards,
        split.name == "val" && info.header.val_is_test ? "; this is the source's test split" : "");
  }
  text +=
      info.header.groups > 0 ? fmt::format("groups  {}\n", with_commas(info.header.groups)) : "";
  std::vector<std::int64_t> sizes(info.folds.size());
  std::ranges::transform(info.folds, sizes.begin(), &SplitInfo::samples);
  text += sizes.empty() ? "" : fmt::format("folds   of {} samples\n", fmt::join(sizes, ", "));
  return text + table_of_outputs(info.header, info.splits) +
         (sizes.empty() ? "" : table_of_outputs(info.header, info.folds));
}

std::string describe(const RunInfo& info) {
  const History& run = info.history;
  std::string text = state_of(run);
  if (const Evaluation* best = run.best()) {
    const Metric& metric = run.best_by();
    const std::string last = metric.show(run.evaluations.back().scores[metric]);
    text += run.jobs.back().val_is_test
                ? fmt::format("{:<9} last {}, on the test split\n", metric.title, last)
                : fmt::format("{:<9} best {} at epoch {:.4g}, last {}\n", metric.title,
                              metric.show(best->scores[metric]), best->epoch, last);
    text += fmt::format("best      {}\n", join(run.verdict(), "\n          "));
  }
  if (run.reached) {
    text += fmt::format("reached   {}\n", describe(*run.reached));
  }
  if (const std::string goal = run.open_goal(); !goal.empty()) {
    text += fmt::format("goal      {} is not reached\n", printable(goal));
  }
  if (!std::isnan(run.spent.seconds)) {
    text += fmt::format("spent     {}\n", describe(run.spent));
  }
  if (const std::optional<double> left = run.seconds_left()) {
    text += fmt::format("speed     {:.0f} images/s, {} left\n", run.rate, clock_time(*left));
  }
  return text + info.bottleneck + (info.bottleneck.empty() ? "" : "\n");
}

}  // namespace convoy
