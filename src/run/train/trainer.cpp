#include "run/train/trainer.h"

#include <algorithm>
#include <cmath>

#include "base/agreement.h"
#include "base/stopwatch.h"
#include "compiler/runtime/pipeline.h"
#include "run/report/diagnosis_file.h"
#include "run/report/spending.h"
#include "run/train/announcement.h"
#include "run/train/judging.h"
#include "run/train/step_choice.h"
#include "run/train/validation.h"

namespace convoy {

Trainer::Trainer(const TrainConfig& config, RankConfig rank, const Dataset& data, Backend& backend,
                 World& world, StepPlan step, RunRecord record, RunFolder* folder)
    : config_(config),
      rank_(std::move(rank)),
      data_(data),
      backend_(backend),
      world_(world),
      activity_(world.activity()),
      share_(Share::of(config.step.global_batch, world.rank(), world.size())),
      length_(config, data),
      network_(network_for(config, data)),
      engine_(backend, std::move(step), backend.traits().steps_in_flight + kBatchesAhead),
      guard_(engine_.config().scaling),
      stop_(rank_, world),
      monitor_(world, rank_.gpu),
      record_(std::move(record)),
      folder_(folder) {}

void Trainer::start(const std::string& config_toml, const std::optional<ResumePoint>& point,
                    const WeightsFile* init, JobRecord job, Observer& observer) {
  activity_.step = progress_.step;
  require_same(world_, engine_.collective_signature(),
               "would not run the same steps; give every rank the same options");
  std::vector<std::byte> host;
  together(world_, [&] {
    host = point ? point->state_for(engine_, record_.platform)
                 : engine_.initial_state(first_weights(network_, data_, config_, init, world_));
  });
  together(world_, [&] {
    if (folder_ == nullptr) {
      return;
    }
    job.earlier_seconds = 0;
    if (point && !point->fork) {
      carry_spending(folder_->path(), job);  // while the metrics still have the lost work
      folder_->return_to(point->checkpoint, false);
    }
    folder_->begin(config_toml);

    checkpointer_.emplace(
        *folder_, engine_, activity_, card_for(config_, data_).as_metadata(),
        CheckpointSchedule(config_.checkpoints, length_.steps_per_epoch, progress_.step));
    announce(network_, data_, engine_, backend_.traits().description, observer);
    announce(length_.sizes, observer);
  });
  complete(job);
  // Ahead of the first work on the device.
  monitor_.open_log(config_.out,
                    fmt::format("{} rank {} of {} starts at step {} on {}, process {}, {} {}",
                                job.started, world_.rank(), world_.size(), job.step, host_name(),
                                ::getpid(), job.device, rank_.gpu));
  engine_.start(std::move(host), config_.normalisation);
  begin_records(std::move(job), observer);
  together(world_, [&] { upload_resident_data(data_, engine_, activity_); });
  if (point && point->fork) {
    save(false);  // from here on the fork needs its parent no more
  }
}

void Trainer::complete(JobRecord& job) const {
  job.step = progress_.step;
  job.steps = length_.steps;
  job.steps_per_epoch = length_.steps_per_epoch;
  job.global_batch = share_.global_batch;
  job.device = backend_.traits().description;
  job.driver = monitor_.driver_version();
  job.libraries = backend_.libraries() + (world_.size() > 1 ? ", " + world_.transport() : "");
  job.dataset_checksum = fmt::format("{:016x}", record_.data);
  job.hosts = world_.nodes().hosts();
  job.val_is_test = data_.val_is_test();
  job.task = name_of(data_.header().task);
  job.outputs = network_.classes();
  job.folds = data_.header().folds;
  job.folds_checksum = data_.folds_checksum();
  job.sizes = length_.sizes;
  job.gpus = rank_.gpus;
}

void Trainer::begin_records(JobRecord job, Observer& observer) {
  together(world_, [&] {
    if (folder_ != nullptr) {
      const FastPaths paths = engine_.fast_paths();
      announce(paths, observer);
      job.fast_paths = paths.kept;
      job.dropped = paths.dropped;
      job.seconds = rank_.clock.seconds();
      recorder_ =
          std::make_unique<Recorder>(folder_->path(), folder_->metrics(), job, progress_.evaluated,
                                     config_.log_every, observer, [this] { folder_->confirm(); });
    }
  });
}

Outcome Trainer::run(BlockCache* blocks) {
  blocks_ = blocks;
  try {
    return train();
  } catch (const std::exception& error) {
    if (recorder_) {
      recorder_->end("failed", error.what(), rank_.clock.seconds());
      if (dynamic_cast<const SharedError*>(&error) == nullptr) {
        folder_->confirm();  // a write may have failed because the folder has gone
      }
    }
    throw;
  }
}

Outcome Trainer::train() {
  while (!length_.is_finished(progress_)) {
    if (const std::optional<std::string> reason = stop_.agree(seconds_to_stop())) {
      finish(Outcome::stopped, [&] {
        return fmt::format("stopped at step {} of {} because {}; the same command goes on from {}",
                           progress_.step, length_.steps, *reason,
                           CheckpointStore(folder_->path()).path_of(progress_.step).string());
      });
      return Outcome::stopped;
    }
    length_.evaluation_due(progress_) ? evaluate() : train_epoch();
    if (progress_.step % length_.steps_per_epoch == 0 && !length_.is_finished(progress_) &&
        !length_.evaluation_due(progress_) &&
        (!guard_.alarmed() || progress_.best_step == progress_.step) && checkpointer_) {
      recorder_->flush();
      checkpointer_->offer(record_);
    }
  }
  guard_.finish(val_loss_);
  if (world_.is_root() && !length_.has_reached_goal(progress_)) {
    explain_end(progress_, length_, *config_.best_by, spent(), world_.logger());
  }
  finish(Outcome::finished, [&] { return summary(progress_, config_.out); });
  return Outcome::finished;
}

// That of the next step. The time that a stop needs grows with it.
Transform Trainer::enter_size() {
  const ImageSize before = std::exchange(size_, length_.sizes.at(progress_.step));
  if (length_.sizes.stages.empty()) {
    return config_.transforms.training;
  }
  step_seconds_ *= std::max(size_.pixels() / std::max(before.pixels(), 1.0), 1.0);
  Transform transform = config_.transforms.training.at(size_);
  engine_.train_on(transform.image);
  return transform;
}

// Trains to the end of the epoch or of the size, or until the ranks stop.
void Trainer::train_epoch() {
  const std::int64_t first = progress_.step;
  const std::int64_t epoch = first / length_.steps_per_epoch + 1;
  const Sampler sampler = Sampler::training(data_.train().size(), share_, config_.sampling, epoch)
                              .after(first % length_.steps_per_epoch);
  std::int64_t steps =
      std::min(sampler.steps(), length_.sizes.next_change(first, length_.steps) - first);
  const auto lr = [&](std::int64_t i) {
    return config_.schedule.at(first + i, length_.steps_per_epoch, length_.schedule_steps);
  };
  BatchSource batches(engine_, data_, data_.train(), enter_size(), sampler, steps, rank_.workers,
                      {blocks_});
  monitor_.resume();
  Stopwatch watch;
  const auto submit = [&](std::int64_t i) {
    activity_.step = first + i + 1;
    activity_.enter(Phase::loading);
    const Stopwatch waiting;
    const int slot = batches.acquire(i);
    monitor_.waited_for_data(waiting.seconds());
    activity_.enter(Phase::training);
    if (stop_.is_known(seconds_to_stop())) {
      engine_.vote_to_stop();
    }
    engine_.train(slot, lr(i));
  };
  const auto retire = [&](std::int64_t i) {
    const StepState state = engine_.collect(batches.slot_of(i));
    batches.release();
    activity_.tick();
    if (state.stop != 0) {
      // Every rank sees this at the same step, and none can have submitted beyond here.
      steps = std::min(steps, i + engine_.steps_in_flight());
    }
    step_seconds_ = watch.lap();
    progress_.evaluated = false;
    const StepRecord record{.step = ++progress_.step,
                            .epoch = epoch,
                            .loss = state.loss,
                            .lr = lr(i),
                            .seconds = step_seconds_,
                            .images_per_s = share_.global_batch / step_seconds_,
                            .loss_scale = 1 / state.unscale,
                            .skipped = state.skipped != 0,
                            .elapsed = spent().seconds,
                            .size = size_};
    const RankFigures* ranks =
        monitor_.finish_step(record, engine_.clock(batches.slot_of(i)), i + 1 == steps);
    if (recorder_) {
      recorder_->record(record, ranks);
    }
    guard_.observe(record);
  };

  Pipeline pipeline(engine_.steps_in_flight(), submit, retire);
  while (pipeline.retired() < steps) {
    // Rank 0 alone pauses to save. The others merely find one step a little slower.
    const std::int64_t pause =
        checkpointer_ ? checkpointer_->next_due(first + pipeline.submitted()) - first : steps;
    if (pipeline.retired() < pause) {
      pipeline.advance(
          std::min({steps, pause, pipeline.retired() + monitor_.steps_to_gathering()}));
    } else if (checkpointer_ && guard_.alarmed()) {
      checkpointer_->skip(
          progress_.step);  // a diverging run must not push the good checkpoints out
    } else {
      save(false);
    }
  }
}

// An evaluation that a stop cuts short leaves no trace, and is due again.
void Trainer::evaluate() {
  Validation validation(engine_, network_, data_, config_, rank_.workers, world_);
  if (!validation.run(progress_.step, ceil_div(progress_.step, length_.steps_per_epoch),
                      [&] { return stop_.is_known(seconds_to_stop()); })) {
    return;
  }
  EvalRecord& result = validation.record;
  val_loss_ = result.scores[kLossMetric];
  judge(result, *config_.best_by, progress_);
  if (result.is_best && config_.fold) {
    validation.write_predictions(predictions_file(config_.out, progress_.step),
                                 [this] { folder_->confirm(); });
  }
  if (recorder_) {
    recorder_->record(result);
  }
  if (const Goal* goal = judge_goals(result, length_.goals, progress_);
      goal != nullptr && recorder_) {
    recorder_->record(
        GoalRecord{result.step, result.epoch, *goal, progress_.reached_value, spent()});
  }
  if (recorder_) {
    // The first evaluation at or after each multiple has the images.
    const bool due = result.epoch % config_.images_every < length_.eval_every;
    recorder_->record(validation.diagnosis, result.is_best, due || length_.is_finished(progress_));
  }
}

void Trainer::save(bool last) {
  if (checkpointer_) {
    recorder_->flush();
    checkpointer_->start(record_, last);
  }
}

// No rank leaves before the files have their names: under `srun -K` that could end rank 0.
void Trainer::finish(Outcome outcome, const std::function<std::string()>& message) {
  activity_.enter(Phase::finishing);

  together(world_, [&] {
    if (checkpointer_) {
      save(true);
      checkpointer_->wait();
      const bool finished = outcome == Outcome::finished;
      recorder_->end(finished ? "finished" : "stopped", message(), rank_.clock.seconds());
      if (!finished) {
        world_.logger().info(message());  // at once, since a kill may follow
      }
    }
  });
}

Spending Trainer::spent() const {
  return recorder_ ? spending_at(recorder_->job(), rank_.clock.seconds()) : Spending();
}

// The steps under way and one more, and the saves.
double Trainer::seconds_to_stop() const {
  return (engine_.steps_in_flight() + 1) * step_seconds_ +
         (checkpointer_ ? checkpointer_->seconds_to_finish() : 0);
}

}  // namespace convoy
