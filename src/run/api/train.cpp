#include "run/api/train.h"

#include "base/agreement.h"
#include "base/cgroup.h"
#include "base/text.h"
#include "run/setup/inheritance.h"
#include "run/setup/inputs.h"
#include "run/setup/plausibility.h"
#include "run/setup/preflight.h"
#include "run/setup/resolve.h"
#include "run/setup/resuming.h"
#include "run/setup/shuffling.h"
#include "run/setup/slurm_attempt.h"
#include "run/setup/this_job.h"
#include "run/spec/sources.h"
#include "run/train/announcement.h"
#include "run/train/attempts.h"
#include "run/train/run_page.h"
#include "run/train/step_choice.h"
#include "run/train/trainer.h"

namespace convoy {
namespace {

// As far as they could be, or lie in, the run's own folder.
std::vector<Path> inputs_of(const TrainSpec& spec) {
  std::vector<Path> paths;
  for (const OptionBase* option :
       std::initializer_list<const OptionBase*>{&spec.data, &spec.model.name, &spec.model.init}) {
    const bool is_built_in = option == &spec.model.name && !is_model_file(option->text());
    if (!option->text().empty() && !is_built_in) {
      paths.push_back(option == &spec.data ? *spec.data : option->located());
    }
  }
  return paths;
}

void tell_what_variables_beat(const TrainSpec& spec, Logger& logger) {
  for (const OptionBase* option : spec.options()) {
    if (const Setting& setting = option->setting(); !setting.beats.empty()) {
      logger.info(fmt::format("note: {}={} beats {}", setting.where, setting.text, setting.beats));
    }
  }
}

TrainResult result_of(const ResolvedRun& run, const Progress& progress, Outcome outcome) {
  return {outcome == Outcome::stopped,
          progress.step,
          run.config.best_by->key,
          progress.best_step >= 0 ? std::optional(progress.best_value) : std::nullopt,
          run.config.out / kLastWeights,
          summary(progress, run.config.out)};
}

// The cheap checks come first, so that a slip of the keyboard costs no packing and no GPU start-up.
class TrainJob {
 public:
  explicit TrainJob(const Session& session) : session_(session), world_(session.world()) {}

  TrainResult run(TrainSpec spec) {
    find_start(spec);
    together(world_, [&] { check(spec); });
    opened_ = open_data(session_, spec.data, places_, Dataset::Splits::for_training);
    data_ = opened_.dataset.get();
    node_memory_ = std::stoull(shared_text(world_, std::to_string(memory_limit())));
    const PrivateWriting privately(*audience_of(*spec.out));
    std::unique_ptr<ResolvedRun> run;
    together(world_, [&] { run = std::make_unique<ResolvedRun>(resolve(spec, *data_, start())); });
    require_same_data(world_, run->record.data);
    require_same_settings(world_, shared_settings(run->spec));
    if (point_ && run->length.is_finished(run->record.progress)) {
      together(world_, [&] { close_finished(point_->checkpoint, run->length); });
      return result_of(*run, run->record.progress, Outcome::finished);
    }
    return train(*run);
  }

 private:
  RunStart start() const {
    const std::span mates = world_.nodes().mates_of(0);
    return {init_ ? &*init_ : nullptr,
            point_ ? &*point_ : nullptr,
            world_.size(),
            {mates.begin(), mates.end()},
            node_memory_};
  }

  void find_start(TrainSpec& spec) {
    Path out;
    together(world_, [&] {
      read_options(spec);
      out = *spec.out;
    });
    note_failures_in(session_, out);
    together(world_, [&] {
      if (world_.is_root()) {
        tell_what_variables_beat(spec, world_.logger());
        require_no_images_in(out, inputs_of(spec));
        folder_ = std::make_unique<RunFolder>(out, attempt_of(session_.environment()),
                                              world_.logger(), inputs_of(spec));
      }
    });
    point_ = find_resume_point(world_, folder_.get(), spec.checkpoints.resume_from.value_or(""));
    if (!point_ && spec.model.init.given()) {
      init_ = load_weights(session_, spec.model.init, spec.model.name);
    }
  }

  void check(TrainSpec& spec) {
    if (point_) {
      inherit_from_checkpoint(spec, *point_);
    }
    if (point_ && spec.checkpoints.resume_from.given() && world_.is_root()) {
      require_forked_from(*point_, *spec.checkpoints.resume_from);
    }
    check_without_data(spec, start());
    places_ = {spec.loader.data_cache.value_or("")};
    places_.fold = spec.validation.fold.get();
    if (point_ && !point_->fork && folder_) {
      // It has been trained on, whatever its labels look like.
      places_.reading = {
          ModelCard::from_metadata(point_->checkpoint.description).pixels.viewing,
          {"missing", "similar", "many-classes", "fractions", "several", "one-class"}};
      look_for_edits(spec, *point_);
    }
  }

  // A job that Slurm restarts has asked for nothing new, and a run that is under way needs the data
  // that it has, which may take hours to look through again.
  void look_for_edits(const TrainSpec& spec, const ResumePoint& point) {
    if (spec.model.init.given() && attempt_of(session_.environment()).restarts == 0) {
      require_same_init(point, spec.model.init.located());
    }
    const RunRecord& record = point.checkpoint.record;
    const std::vector<JobRecord> jobs = read_jobs(folder_->path());
    if (!jobs.empty() && jobs.back().outcome != "finished" &&
        record.source == real_path(*spec.data) &&
        recorded_settings(point)["data-cache"] == spec.loader.data_cache.text()) {
      places_.packed = record.cache;
    }
  }

  // The run has pictures from the data, and weights from those that it started with.
  std::unique_ptr<Audience> audience_of(const Path& out) const {
    auto audience = std::make_unique<Audience>(out);
    if (folder_) {
      opened_.narrow(*audience);
      audience->narrow_to(point_ ? point_->path : init_ ? init_->path : opened_.given);
    }
    return audience;
  }

  void close_finished(const Checkpoint& checkpoint, const RunLength& length) {
    if (folder_) {
      folder_->return_to(checkpoint, true);
      close_killed_job(folder_->path());
      forget_attempts(folder_->path());
      if (page_is_stale(*folder_)) {
        write_page(*folder_, world_.logger());
      }
      world_.logger().info(fmt::format("{} is already finished; {} would extend it",
                                       folder_->path().string(),
                                       length.what_would_extend(checkpoint.record.progress)));
    }
  }

  // It completes the record.
  StepPlan plan_step(const ResolvedRun& run, const Device& device, RunRecord& record) {
    StepConfig step = run.config.step;
    step.batch = Share::of(step.global_batch, world_.rank(), world_.size()).count;
    device.configure(step);
    // The whole run's length, so that each of its jobs wants the same engines.
    return settle_step(world_, *device.backend, static_cast<double>(run.length.steps), [&] {
      record.platform = device.platform;
      const Graph network = network_for(run.config, *data_);
      record.platform.sums_in_bf16 = record.platform.ranks > 1 && run.config.step.sums_in_bf16;
      record.platform.graph = hash_of(network);
      record.cache = opened_.cached;
      record.source = opened_.cached.empty() ? "" : real_path(opened_.given);
      if (point_ && point_->fork) {
        point_->match_fork(network, data_->classes(), run.config.class_matching);
      }
      if (point_) {
        require_same_precision(*point_, record.platform);
      } else {
        record.progress = run.length.beginning();
      }
      return step_for(run.config, step, *data_, *device.backend);
    });
  }

  TrainResult train(const ResolvedRun& run) {
    const TrainConfig& config = run.config;
    stage_data(session_, *data_, run.spec.loader.stage_to.value_or(""),
               samples_of_node(world_, config, data_->train()));
    if (!config.sampling.blocks) {
      check_data(session_, *data_);
    }
    const std::optional<int>& workers = run.spec.loader.workers.get();
    const Device device = open_device(session_, run.spec.device, workers, config.out / "engines");
    require_working_sums(world_, *device.backend);
    time_the_network(world_, device);
    RunRecord record = run.record;
    StepPlan step = plan_step(run, device, record);
    const bool has_loader = step.config.resident_samples == 0;
    const RankConfig rank = rank_config(session_, device, run.spec);
    const std::unique_ptr<BlockCache> blocks =
        open_block_cache(world_, config, data_->train(), {record.progress.step, run.length.steps});
    std::unique_ptr<Trainer> trainer;
    together(world_, [&] {
      trainer = std::make_unique<Trainer>(config, rank, *data_, *device.backend, world_,
                                          std::move(step), record, folder_.get());
    });
    Outcome outcome{};
    or_abort(world_, [&] {
      const TrainSpec repeatable = as_repeatable(run.spec, device);
      trainer->start(as_toml(repeatable), point_, start().init, describe_job(session_, repeatable),
                     session_.observer());
      init_.reset();
      if (world_.is_root() && !point_ && !*run.spec.device.precision) {
        suggest_precision(device.backend->traits(), world_.logger());
      }
      warn_of_site(session_, device, workers, config.out, has_loader);
      if (const Progress& from = record.progress; point_ && world_.is_root()) {
        world_.logger().info(describe_resuming(
            *point_, record, config.schedule.at(from.step, from.steps_per_epoch, from.horizon)));
      }
      point_.reset();
      try {
        outcome = trainer->run(blocks.get());
      } catch (const SharedError&) {
        if (folder_) {
          write_page(*folder_, world_.logger());
        }
        throw;
      }
      if (outcome == Outcome::finished && folder_) {  // a preempted job has no time to spare
        write_page(*folder_, world_.logger());
        forget_attempts(folder_->path());
      }
    });
    return result_of(run, trainer->progress(), outcome);
  }

  const Session& session_;
  World& world_;
  std::unique_ptr<RunFolder> folder_;  // rank 0's alone
  std::optional<ResumePoint> point_;
  std::optional<WeightsFile> init_;
  DataPlaces places_;
  OpenData opened_;
  const Dataset* data_ = nullptr;
  std::uint64_t node_memory_ = UINT64_MAX;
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
