#include "run/setup/resolve.h"

#include "base/error.h"
#include "run/setup/inheritance.h"
#include "run/setup/objective.h"
#include "run/setup/plausibility.h"
#include "run/setup/resuming.h"
#include "run/setup/shuffling.h"
#include "run/spec/effects.h"
#include "run/train/step_choice.h"

namespace convoy {
namespace {

constexpr int kDefaultEpochs = 10;
// Unless the batch is given, it is halved until an epoch has so many steps, but not below this.
constexpr int kEnoughSteps = 12;
constexpr int kSmallestDefaultBatch = 8;

bool goes_on(const RunStart& start) { return start.resume != nullptr && !start.resume->fork; }

ModelSpec resolve_model(TrainSpec& spec, const RunStart& start) {
  Option<std::string>& name = spec.model.name;
  const bool came_with_weights = spec.checkpoints.resume_from.given() || spec.model.init.given();
  ModelSpec model;
  if (name.given() || !came_with_weights) {
    model = ModelSpec::named(is_model_file(*name) ? name.located().string() : *name);
  } else {
    model = start.resume != nullptr ? start.resume->model() : start.init->model();
  }
  const bool is_file_here = is_model_file(model.name) && name.given();
  name.settle(is_file_here ? std::filesystem::absolute(model.name).string() : model.name);
  model.dropout = *spec.model.dropout;
  model.drop_path = *spec.model.drop_path;
  model.frozen = spec.model.freeze.value_or({});
  return model;
}

void fit_default_batch(TrainSpec& spec, std::int64_t samples, const RunStart& start) {
  if (spec.batch_size.given() || spec.global_batch.given() || goes_on(start)) {
    return;
  }
  const std::int64_t each = std::max<std::int64_t>(samples / start.ranks, 1);
  int batch = *spec.batch_size;
  while (each / batch < kEnoughSteps &&
         batch / 2 >= std::max(kSmallestDefaultBatch, 2 * *spec.step.accumulate)) {
    batch /= 2;
  }
  spec.batch_size.settle(static_cast<int>(std::min<std::int64_t>(batch, each)));
}

int resolve_global_batch(TrainSpec& spec, const RunStart& start) {
  std::int64_t global = 0;
  if (spec.global_batch.overrides(spec.batch_size)) {
    global = *spec.global_batch;
    spec.batch_size.clear();
  } else {
    // The same command goes on with the same global batch on any number of ranks.
    Metadata earlier = start.resume != nullptr ? recorded_settings(*start.resume) : Metadata();
    global = earlier["batch-size"] == spec.batch_size.text() ||
                     (goes_on(start) && !spec.batch_size.given())
                 ? std::stoll(earlier["global-batch"])
                 : std::int64_t{*spec.batch_size} * start.ranks;
  }
  if (global < start.ranks || global > kLargestBatch) {
    throw InputError("a global batch of {} cannot be shared among {} ranks; make it {} to {}",
                     global, start.ranks, start.ranks, kLargestBatch);
  }
  spec.global_batch.settle(static_cast<int>(global));
  return *spec.global_batch;
}

Optimizer resolve_optimizer(OptimizerOptions& options) {
  using enum OptimizerName;
  const OptimizerName name = *options.name;
  const bool has_momentum = name == sgd || name == lars;
  if (*options.nesterov && has_momentum && *options.momentum == 0) {
    throw InputError("--nesterov needs a --momentum above 0; give one, or leave it out");
  }
  const std::vector<double> betas = options.betas.value_or({});
  if (betas.size() != 2) {
    throw InputError("--betas takes two numbers, such as 0.9,0.999");
  }
  if (!options.lr.given()) {
    options.lr.settle(name == lars ? 1 : name == sgd ? 0.01 : 0.001);
  }
  if (!options.weight_decay.given()) {
    options.weight_decay.settle(name == adamw ? 0.01 : 0);
  }
  Optimizer optimizer{.kind = has_momentum   ? OptimizerKind::sgd
                              : name == adam ? OptimizerKind::adam
                                             : OptimizerKind::adamw,
                      .momentum = *options.momentum,
                      .nesterov = *options.nesterov && has_momentum,
                      .eps = *options.eps,
                      .trust = name == lars ? options.trust.within(syntax::number(kPositive)) : 0,
                      .largest_norm = *options.clip_grad_norm};
  optimizer.beta1 = betas[0];
  optimizer.beta2 = betas[1];
  optimizer.weight_decay = *options.weight_decay;
  return optimizer;
}

double growth_of_batch(const TrainSpec& spec) {
  return *spec.global_batch /
         static_cast<double>(spec.optimizer.base_batch.value_or(*spec.global_batch));
}

// The spec keeps the rates as they were given, and --base-batch scales only these.
Schedule resolve_schedule(const TrainSpec& spec) {
  const ScheduleOptions& options = spec.schedule;
  const double lr = *spec.optimizer.lr;
  const double growth = growth_of_batch(spec);
  Schedule schedule{.curve = *options.kind,
                    .lr = lr * growth,
                    .min_lr = options.min_lr.within(syntax::number({.highest = lr})) * growth,
                    .warmup_epochs = *options.warmup_epochs,
                    .milestones = options.milestones.value_or({}),
                    .gamma = *options.gamma,
                    .power = *options.poly_power};
  if (schedule.curve == ScheduleKind::step && schedule.milestones.empty()) {
    throw InputError("--schedule step needs --milestones, such as 30,60,80");
  }
  return schedule;
}

double classifier_lr_factor(const OptimizerOptions& options) {
  if (!options.head_lr.given()) {
    return 1;
  }
  if (*options.lr == 0) {
    throw InputError(
        "--head-lr follows the curve of --lr, which is 0; to train the classifier alone, use "
        "--freeze backbone");
  }
  return *options.head_lr / *options.lr;
}

StepConfig resolve_step(TrainSpec& spec, const RunStart& start) {
  StepConfig step{.global_batch = resolve_global_batch(spec, start), .ranks = start.ranks};
  spec.step.configure(step);
  step.optimizer = resolve_optimizer(spec.optimizer);
  step.decay_vectors = !*spec.optimizer.no_decay_on_norm;
  step.scaling.initial = *spec.optimizer.loss_scale;
  step.average_decay = *spec.optimizer.ema;
  step.classifier_lr_factor = classifier_lr_factor(spec.optimizer);
  step.layer_decay = *spec.optimizer.layer_decay;
  step.label_smoothing = *spec.loss.label_smoothing;
  step.mixes = spec.augmentation.parts().mixes();
  step.erases = *spec.augmentation.random_erasing > 0;
  return step;
}

// --size-schedule and --image-size both say what size the training ends at.
std::vector<SizeChange> resolve_sizes(TrainSpec& spec) {
  Option<std::vector<SizeChange>>& schedule = spec.schedule.sizes;
  Option<ImageSize>& size = spec.preprocessing.resizing.image_size;
  const Setting given = schedule.setting();
  std::vector<SizeChange> changes = *schedule;
  if (size.setting().origin > given.origin) {
    changes.clear();
  }
  schedule.settle(changes);
  if (changes.empty()) {
    return {};
  }
  if (size.setting().origin == given.origin && *size != changes.back().size) {
    throw InputError(
        "{} is {}, and {} ends at another size; leave it out, or give --eval-size to evaluate at "
        "it",
        size.setting().where, size.text(), given.where);
  }
  size.set({syntax::image_size().print(changes.back().size), given.origin, given.where});
  return changes;
}

CheckpointPolicy resolve_checkpoints(const CheckpointOptions& options) {
  const StepsOrEpochs kept = options.keep_every.value_or({});
  return {options.every->steps, options.every->seconds, kept.count, kept.in_epochs,
          *options.keep_last};
}

TrainConfig resolve_without_data(TrainSpec& spec, const RunStart& start) {
  if (!spec.epochs.given() && !spec.max_steps.given()) {
    spec.epochs.settle(kDefaultEpochs);
  }
  require_effects(spec, goes_on(start) ? recorded_settings(*start.resume) : Metadata());
  // A trial that --max-steps cuts short follows the start of its schedule, however long that is.
  if (!goes_on(start) && !spec.max_steps.given()) {
    require_schedule_within_run(spec);
  }
  // In this order, since each may read what an earlier one has settled.
  return {.data = *spec.data,
          .out = *spec.out,
          .model = resolve_model(spec, start),
          .zero_gamma = *spec.model.zero_gamma,
          .class_matching = *spec.model.match_classes,
          .epochs = spec.epochs.get(),
          .max_steps = spec.max_steps.get(),
          .step = resolve_step(spec, start),
          .schedule = resolve_schedule(spec),
          .sizes = resolve_sizes(spec),
          .sampling = {static_cast<std::uint64_t>(*spec.seed), !*spec.loader.no_shuffle,
                       spec.augmentation.parts()},
          .stream_data = *spec.loader.stream_data,
          .log_every = *spec.progress.log_every,
          .eval_every = *spec.progress.eval_every,
          .images_every = *spec.progress.images_every,
          .checkpoints = resolve_checkpoints(spec.checkpoints),
          .fold = spec.validation.fold.get(),
          .patience = *spec.validation.patience,
          .goals = *spec.validation.stop_at,
          .mirrors = *spec.validation.tta};
}

// The average spans as many samples at any batch, and begins once the rate has warmed up.
void warm_average_up(const TrainSpec& spec, const RunLength& length, StepConfig& step) {
  step.average_decay = std::pow(step.average_decay, growth_of_batch(spec));
  if (*spec.optimizer.ema > 0) {
    step.average_decay = std::max(step.average_decay, kSmallestNumber);
  }
  step.average_warm_up_after =
      std::round(*spec.schedule.warmup_epochs * static_cast<double>(length.steps_per_epoch));
}

void resolve_with_data(TrainSpec& spec, const Dataset& data, TrainConfig& config) {
  NormalisationOptions& normalisation = spec.preprocessing.normalisation;
  config.transforms = spec.preprocessing.resizing.transforms(
      data.header(), config.sampling.augmentation, spec.augmentation.image.is_for_imagenet());
  config.normalisation =
      normalisation.or_else(data.normalisation(), config.transforms.training.image.c);
  normalisation.mean.settle(config.normalisation.mean);
  normalisation.std.settle(config.normalisation.std);
}

}  // namespace

void check_without_data(TrainSpec spec, const RunStart& start) {
  resolve_without_data(spec, start);
}

ResolvedRun resolve(TrainSpec spec, const Dataset& data, const RunStart& start) {
  fit_default_batch(spec, data.train().size(), start);
  TrainConfig config = resolve_without_data(spec, start);
  if (start.init != nullptr) {
    inherit_from_weights(spec, *start.init, data.image());
  }
  resolve_with_data(spec, data, config);
  resolve_shuffle(spec, data.train(), start, config);
  resolve_objective(spec, data, start, config);

  RunRecord record{.data = data.fingerprint()};
  const ResumePoint* point = start.resume;
  const RunRecord* earlier = point != nullptr && !point->fork ? &point->checkpoint.record : nullptr;
  record.init = earlier != nullptr ? earlier->init : start.init != nullptr ? start.init->hash : 0;
  record.average_warms_up = earlier == nullptr || earlier->average_warms_up;
  if (point != nullptr) {
    record.parent = point->fork ? std::filesystem::weakly_canonical(point->path).string()
                                : point->checkpoint.record.parent;
    spec.checkpoints.resume_from.clear();
    spec.checkpoints.resume_from.settle(record.parent);
  }
  record.settings = spec.settings();
  if (point != nullptr) {
    require_same_run(*point, record, config.model, data.classes());
  }
  const RunLength length(config, data);
  if (point != nullptr) {
    record.progress = point->progress_on(length);
  }
  if (record.average_warms_up) {
    warm_average_up(spec, length, config.step);
  }
  require_every_size(config, data);
  if (earlier == nullptr || earlier->platform.ranks != start.ranks) {
    require_batches_for_norms(config, data);
  }
  if (point == nullptr) {
    require_gammas_to_zero(spec, config, data);
  }
  return {spec, config, record, length};
}

}  // namespace convoy
