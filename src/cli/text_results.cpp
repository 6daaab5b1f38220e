#include <fmt/ranges.h>

#include "cli/results.h"

namespace convoy {

void print_text(const ShardsInfo& info) {
  fmt::print("images  {}, stored as {}\nmean    {:.4f}\nstd     {:.4f}\n", info.images,
             info.holds_pixels ? "pixels" : "image files", fmt::join(info.normalisation.mean, " "),
             fmt::join(info.normalisation.std, " "));
  std::string heading;
  for (const SplitInfo& split : info.splits) {
    fmt::print("{:<8}{} samples, {} in {} shard(s)\n", split.name, with_commas(split.samples),
               human_bytes(split.bytes), split.shards);
    heading += fmt::format("{:>10}", split.name);
  }
  fmt::print("\n index{}  class\n", heading);
  for (std::size_t label = 0; label < info.header.classes.size(); ++label) {
    fmt::print("{:>6}", label);
    for (const SplitInfo& split : info.splits) {
      fmt::print("{:>10}", split.class_counts[label]);
    }
    fmt::print("  {}\n", printable(info.header.classes[label]));
  }
}

void print_text(const WeightsInfo& info) {
  fmt::print("{:<14}{}\n", "values", with_commas(info.values));
  for (const auto& [key, value] : info.metadata) {
    fmt::print("{:<14}{}\n", printable(key), printable(value));
  }
}

void print_text(const RunInfo& info) {
  const History& run = info.history;
  const JobRecord& job = run.jobs.back();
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
  if (const std::optional<Point> best = run.best()) {
    fmt::print("top-1     best {:.2f}% at epoch {:.4g}, last {:.2f}%\n", best->y, best->x,
               run.top1.back().y);
  }
  if (const std::optional<double> left = run.seconds_left()) {
    fmt::print("speed     {:.0f} images/s, {} left\n", run.rate, clock_time(*left));
  }
  fmt::print("{}{}", info.bottleneck, info.bottleneck.empty() ? "" : "\n");
}

void print_text(const EvalResult& result) {
  if (!result.score) {
    fmt::print("{} samples saved, and not scored: the data's classes are not the model's\n",
               result.samples);
    return;
  }
  fmt::print("  top-1  correct  samples  class\n");
  for (const ClassScore& row : result.by_class) {
    fmt::print("{:6.2f}% {:8} {:8}  {}\n", row.top1, row.correct, row.samples, printable(row.name));
  }
  fmt::print("{}: {}, balanced {:.2f}%\n", result.split, describe(*result.score), result.balanced);
}

void print_text(const ImagePrediction& prediction) {
  fmt::print("{}\n", printable(prediction.image));
  for (const ClassProbability& entry : prediction.top) {
    fmt::print("  {:6.2f}%  {}\n", 100 * entry.probability, printable(entry.name));
  }
}

void print_text(const PlanResult& result) {
  std::vector<std::string> buckets(result.bucket_bytes.size());
  std::ranges::transform(result.bucket_bytes, buckets.begin(), human_bytes);
  fmt::print("{}state        {}\nparameters   {}\nbuckets      {}\n", result.program,
             human_bytes(result.state_bytes), with_commas(result.parameters), join(buckets, ", "));
}

void print_text(const CheckResult& check) {
  fmt::print("{:<8}{}\n", check.faults.empty() ? "ok" : "FAILED", check.name);
  for (const std::string& fault : check.faults) {
    fmt::print("        {}\n", fault);
  }
  std::fflush(stdout);
}

void print_text(const StepBenchResult& result) {
  if (!result.fast_paths.empty()) {
    fmt::print(stderr, "speed  {}\n", join(result.fast_paths, "\n       "));
  }
  for (const OperationTime& row : result.profile) {
    const bool multiplies = row.gflop_per_s > 0;
    fmt::print("{:<13} {:<24} {:9.3f} ms {:8.1f} {:<7} {:4.0f}%  {}\n", row.op, row.label, row.ms,
               multiplies ? row.gflop_per_s : row.gb_per_s, multiplies ? "GFLOP/s" : "GB/s",
               100 * row.of_peak, row.implementation);
  }
  if (!result.profile.empty()) {
    fmt::print(
        "Shares are of {:.0f} GFLOP/s or {:.0f} GB/s, measured now. Winograd and caches can exceed "
        "them.\n",
        result.peak_gflop_per_s, result.peak_gb_per_s);
  }
  fmt::print(
      "{}, batch {} x {} rank(s), {}, {}: {:.1f} images/s; {:.2f} ms a step (quartiles {:.2f} and "
      "{:.2f})\n",
      result.model, result.batch_size, result.ranks, result.precision, result.device,
      result.images_per_s, result.step_ms, result.step_ms_p25, result.step_ms_p75);
}

void print_text(const LoaderBenchResult& result) {
  fmt::print("{:.0f} images/s of {}, with {} worker(s)\n", result.images_per_s,
             describe_map(result.image), result.workers);
}

void print_text(const AllReduceBenchResult& result) {
  if (!result.settings.empty()) {
    fmt::print("Use: {} ...\n", result.settings);
  }
}

void print_latest(const AllReduceBenchResult& so_far) {
  if (!so_far.trials.empty()) {
    const auto& [setting, value, ms] = so_far.trials.back();
    fmt::print("{:<12}{:<8}{:10.2f} ms a step\n", setting, value.empty() ? "unset" : value, ms);
  } else if (!so_far.sizes.empty()) {
    const auto& [bytes, time_us, algorithm, bus] = so_far.sizes.back();
    fmt::print(
        "{}{:>10} {:10.1f} {:16.3f} {:10.3f}\n",
        so_far.sizes.size() == 1 ? "      size   time, us  algorithm, GB/s  bus, GB/s\n" : "",
        human_bytes(bytes), time_us, algorithm, bus);
  } else {
    fmt::print("{} ranks over {}\n", so_far.ranks, so_far.transport);
  }
  std::fflush(stdout);
}

}  // namespace convoy
