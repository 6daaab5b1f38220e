#include "run/api/train.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include <cmath>

#include "base/agreement.h"
#include "run/report/page.h"
#include "run/setup/build_info.h"
#include "run/setup/inheritance.h"
#include "run/setup/inputs.h"
#include "run/setup/preflight.h"
#include "run/setup/resolve.h"
#include "run/setup/resuming.h"
#include "run/spec/sources.h"
#include "run/train/announcement.h"
#include "run/train/step_choice.h"
#include "run/train/trainer.h"

namespace convoy {
namespace {

LockOwner lock_owner(const Environment& environment) {
  return {host_name(), ::getpid(), environment.text("SLURM_JOB_ID"),
          environment.integer("SLURM_RESTART_COUNT").value_or(0)};
}

// The nearer of --time-limit and the end of the Slurm job, in seconds on the session's clock.
std::optional<double> time_limit(const Session& session, std::optional<double> limit) {
  const std::string end = session.environment().text("SLURM_JOB_END_TIME");
  if (const double end_time = parse_number<double>(end).value_or(0); end_time > 0) {
    const double left = end_time - static_cast<double>(std::time(nullptr));
    if (left > 0) {
      limit = std::min(limit.value_or(INFINITY), session.clock().seconds() + left);
    } else if (session.world().is_root()) {
      session.observer().warning(
          "SLURM_JOB_END_TIME has passed, as it has in a job that was extended, and is ignored");
    }
  }
  return limit;
}

// For config.toml, which gives the global batch alone, and nothing that holds for one launch only.
TrainSpec as_repeatable(TrainSpec spec, const Device& device) {
  device.record_in(spec.device);
  spec.loader.workers.settle(device.workers);
  spec.batch_size.clear();
  spec.launch.nproc.clear();
  spec.launch.rendezvous.clear();
  if (is_model_file(*spec.model.name) && !spec.model.name.given()) {
    spec.model.name.clear();  // it came with the weights, and is no file here
  }
  return spec;
}

TrainResult result_of(const ResolvedRun& run, const Progress& progress, Outcome outcome) {
  return {outcome == Outcome::stopped, progress.step,
          progress.best_step >= 0 ? std::optional(progress.best_top1) : std::nullopt,
          run.config.out / kLastWeights, summary(progress, run.config.out)};
}

// The cheap checks come first, so that a slip of the keyboard costs no packing and no GPU start-up.
class TrainJob {
 public:
  explicit TrainJob(const Session& session) : session_(session), world_(session.world()) {}

  TrainResult run(TrainSpec spec) {
    find_start(spec);
    together(world_, [&] { check(spec); });
    data_ = open_data(session_, spec.data,
                      {spec.loader.data_cache.value_or(""), spec.loader.stage_to.value_or("")},
                      Dataset::Splits::for_training);
    std::unique_ptr<ResolvedRun> run;
    together(world_, [&] { run = std::make_unique<ResolvedRun>(resolve(spec, *data_, start())); });
    require_same_data(world_, run->record.data);
    require_same_settings(world_, shared_settings(run->spec));
    if (point_ && RunLength(run->config, *data_).is_finished(run->record.progress)) {
      together(world_, [&] { close_finished(point_->checkpoint); });
      return result_of(*run, run->record.progress, Outcome::finished);
    }
    return train(*run);
  }

 private:
  RunStart start() const {
    return {init_ ? &*init_ : nullptr, point_ ? &*point_ : nullptr, world_.size()};
  }

  void find_start(TrainSpec& spec) {
    together(world_, [&] {
      read_options(spec);
      if (const Path& out = *spec.out; world_.is_root()) {
        folder_ =
            std::make_unique<RunFolder>(out, lock_owner(session_.environment()), world_.logger());
      }
    });
    point_ = find_resume_point(world_, folder_.get(), spec.checkpoints.resume_from.value_or(""));
    if (!point_ && spec.model.init.given()) {
      init_ = load_weights(world_, spec.model.init);
    }
  }

  void check(TrainSpec& spec) const {
    if (point_) {
      inherit_from_checkpoint(spec, *point_);
    }
    if (point_ && spec.checkpoints.resume_from.given() && world_.is_root()) {
      require_forked_from(*point_, *spec.checkpoints.resume_from);
    }
    check_without_data(spec, start());
    if (spec.model.freeze.given() && !point_ && !init_ && world_.is_root()) {
      world_.logger().warning("--freeze without --init keeps random weights");
    }
  }

  void close_finished(const Checkpoint& checkpoint) {
    if (folder_) {
      folder_->return_to(checkpoint, true);
      close_killed_job(folder_->path());
      world_.logger().info(folder_->path().string() +
                           " is already finished; more --epochs or --max-steps would extend it");
    }
  }

  JobRecord describe_job(const TrainSpec& spec) const {
    return {.started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
            .version = build_info().version,
            .commit = build_info().commit,
            .slurm_job = session_.environment().text("SLURM_JOB_ID"),
            .settings = spec.settings()};
  }

  // The run is whole without it.
  void write_page() const {
    try {
      if (folder_) {
        write_file(folder_->path() / kPageFile, render_page({read_history(folder_->path())}));
      }
    } catch (const Error& error) {
      world_.logger().warning(fmt::format("no report was written: {}", error.what()));
    }
  }

  // It completes the record.
  StepPlan plan_step(const ResolvedRun& run, const Device& device, RunRecord& record) const {
    StepConfig step = run.config.step;
    step.batch = Share::of(step.global_batch, world_.rank(), world_.size()).count;
    device.configure(step);
    // The whole run's length, so that each of its jobs wants the same engines.
    double steps = 0;
    together(world_, [&] { steps = static_cast<double>(RunLength(run.config, *data_).steps); });
    return settle_step(world_, *device.backend, steps, [&] {
      record.platform = device.platform;
      record.platform.network = hash_of(network_for(run.config, *data_));
      if (point_) {
        require_same_precision(*point_, record.platform);
      } else {
        record.progress = RunLength(run.config, *data_).beginning();
      }
      return step_for(run.config, step, *data_, *device.backend);
    });
  }

  TrainResult train(const ResolvedRun& run) {
    const TrainConfig& config = run.config;
    const std::optional<int>& workers = run.spec.loader.workers.get();
    const Device device = open_device(session_, run.spec.device, workers, config.out / "engines");
    require_working_sums(world_, *device.backend);
    RunRecord record = run.record;
    StepPlan step = plan_step(run, device, record);
    const bool has_loader = step.config.resident_samples == 0;
    const RankConfig rank{device.gpu ? device.gpu->pci_address : "", device.workers,
                          time_limit(session_, run.spec.checkpoints.time_limit.get()),
                          session_.clock()};
    std::unique_ptr<Trainer> trainer;
    together(world_, [&] {
      trainer = std::make_unique<Trainer>(config, rank, *data_, *device.backend, world_,
                                          std::move(step), record, folder_.get());
    });
    Outcome outcome{};
    or_abort(world_, [&] {
      const TrainSpec repeatable = as_repeatable(run.spec, device);
      trainer->start(as_toml(repeatable), point_, start().init, describe_job(repeatable),
                     session_.observer());
      init_.reset();
      warn_of_site(session_, device, workers, config.out, has_loader);
      if (const Progress& from = record.progress; point_ && world_.is_root()) {
        world_.logger().info(describe_resuming(
            *point_, record, config.schedule.at(from.step, from.steps_per_epoch, from.horizon)));
      }
      point_.reset();
      try {
        outcome = trainer->run();
      } catch (const SharedError&) {
        write_page();
        throw;
      }
      if (outcome == Outcome::finished) {  // a job that is being preempted has no time to spare
        write_page();
      }
    });
    return result_of(run, trainer->progress(), outcome);
  }

  const Session& session_;
  World& world_;
  std::unique_ptr<RunFolder> folder_;  // rank 0's alone
  std::optional<ResumePoint> point_;
  std::optional<WeightsFile> init_;
  std::unique_ptr<Dataset> data_;
};

}  // namespace

TrainResult train(const Session& session, TrainSpec spec) {
  const TrainResult result = TrainJob(session).run(std::move(spec));
  if (Activity& activity = session.world().activity(); session.world().size() == 1) {
    activity.asked_to_stop = activity.stopping = false;
  }
  return result;
}

}  // namespace convoy
