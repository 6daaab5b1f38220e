#include "cli/train_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "base/error.h"
#include "base/text.h"
#include "cli/data_options.h"
#include "cli/launch_options.h"
#include "cli/preflight.h"

namespace convoy {
namespace {

constexpr std::int64_t kLongestRun = 1'000'000'000;
constexpr int kDefaultEpochs = 10;

void read_length(Options& options, TrainSettings& settings) {
  if (options.given("max-steps")) {
    settings.max_steps = options.integer("max-steps", 1, kLongestRun);
  }
  if (options.given("epochs")) {
    settings.epochs = options.integer("epochs", 1, kLongestRun);
  } else if (!settings.max_steps) {
    settings.epochs = kDefaultEpochs;
    options.resolve("epochs", std::to_string(kDefaultEpochs));
  }
}

void read_batch(Options& options, const World& world, const Metadata& earlier, StepConfig& step) {
  std::int64_t global = 0;
  if (options.overrides("global-batch", "batch-size")) {
    global = options.integer("global-batch", 1, kLargestBatch);
  } else {
    // The same command goes on with the same global batch on any number of ranks.
    const std::int64_t each = options.integer("batch-size", 1, kLargestBatch);
    const bool same = !earlier.empty() && earlier.at("batch-size") == std::to_string(each);
    global = same ? std::stoll(earlier.at("global-batch")) : each * world.size();
  }
  if (global < world.size() || global > kLargestBatch) {
    throw InputError("a global batch of {} cannot be shared among {} ranks; make it {} to {}",
                     global, world.size(), world.size(), kLargestBatch);
  }
  step.global_batch = static_cast<int>(global);
  step.ranks = world.size();
  step.batch = Share::of(step.global_batch, world.rank(), world.size()).count;
  if (options.overrides("global-batch", "batch-size")) {
    options.resolve("batch-size", "");
  }
  options.resolve("global-batch", std::to_string(global));
}

Optimizer read_optimizer(Options& options) {
  Optimizer optimizer{.kind = options.choice<OptimizerKind>("optimizer", {"sgd", "adam", "adamw"}),
                      .momentum = options.number("momentum", kBelowOne),
                      .nesterov = options.flag("nesterov"),
                      .eps = options.number("eps", {.lowest = 1e-30})};
  const bool sgd = optimizer.kind == OptimizerKind::sgd;
  if (optimizer.nesterov && (!sgd || optimizer.momentum == 0)) {
    throw InputError("--nesterov needs --optimizer sgd and a --momentum above 0");
  }
  const std::vector<double> betas = options.numbers("betas", kBelowOne);
  if (betas.size() != 2) {
    throw InputError("--betas takes two numbers, such as 0.9,0.999");
  }
  optimizer.beta1 = betas[0];
  optimizer.beta2 = betas[1];
  if (!options.given("lr")) {
    options.resolve("lr", sgd ? "0.01" : "0.001");
  }
  if (!options.given("weight-decay")) {
    options.resolve("weight-decay", optimizer.kind == OptimizerKind::adamw ? "0.01" : "0");
  }
  optimizer.weight_decay = options.number("weight-decay", kNotNegative);
  return optimizer;
}

Schedule read_schedule(const Options& options) {
  Schedule schedule{
      .curve = options.choice<Curve>("schedule", {"constant", "cosine", "step", "linear", "poly"}),
      .lr = options.number("lr", kNotNegative),
      .warmup_epochs = options.number("warmup-epochs", kNotNegative),
      .milestones = options.numbers("milestones", kPositive),
      .gamma = options.number("gamma", kPositive),
      .power = options.number("poly-power", kPositive)};
  schedule.min_lr = options.number("min-lr", {.highest = schedule.lr});
  if (schedule.curve == Curve::step && schedule.milestones.empty()) {
    throw InputError("--schedule step needs --milestones, such as 30,60,80");
  }
  if (!schedule.milestones.empty() && !options.given("schedule")) {
    throw InputError("--milestones has no effect on a constant schedule; add --schedule step");
  }
  return schedule;
}

Saving read_saving(const Options& options) {
  Saving saving{.keep_last = static_cast<int>(options.integer("keep-last", 1, kLongestRun))};
  if (parse_number<double>(options.text("checkpoint-every"))) {
    saving.every_steps = options.integer("checkpoint-every", 1, kLongestRun);
  } else {
    saving.every_seconds = options.seconds("checkpoint-every");
  }
  if (options.given("keep-every")) {
    const std::string text = options.text("keep-every");
    const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    const std::string unit = text.substr(digits);
    saving.keep_every = parse_number<std::int64_t>(text.substr(0, digits)).value_or(0);
    saving.keep_in_epochs = unit == "epoch" || unit == "epochs";
    if (saving.keep_every < 1 || saving.keep_every > kLongestRun ||
        (!unit.empty() && !saving.keep_in_epochs)) {
      throw InputError(
          "--keep-every is '{}'; give steps, such as 5000, or epochs, such as 10epochs", text);
    }
  }
  return saving;
}

// The nearer of --time-limit and the end of the Slurm job, in seconds since the process started.
std::optional<double> read_time_limit(const Options& options, const Job& job) {
  std::optional<double> limit;
  if (options.given("time-limit")) {
    limit = options.seconds("time-limit");
  }
  const std::string end = job.environment.get("SLURM_JOB_END_TIME").value_or("");
  if (const double end_time = parse_number<double>(end).value_or(0); end_time > 0) {
    const double left = end_time - static_cast<double>(std::time(nullptr));
    if (left > 0) {
      limit = std::min(limit.value_or(INFINITY), job.clock.seconds() + left);
    } else if (job.world.is_root()) {
      warn("SLURM_JOB_END_TIME has passed, as it has in a job that was extended, and is ignored");
    }
  }
  return limit;
}

std::vector<double> by_channel(Options& options, const char* name, std::vector<double> values,
                               const std::vector<double>& measured) {
  if (values.empty()) {
    values = measured;
  } else if (values.size() == 1) {
    values.resize(measured.size(), values.front());
  } else if (values.size() != measured.size()) {
    throw InputError("--{} has {} values for images of {} channel(s); give one, or one a channel",
                     name, values.size(), measured.size());
  }
  options.resolve(name, fmt::format("{}", fmt::join(values, ",")));
  return values;
}

}  // namespace

CommandSpec train_spec() {
  using enum ValueKind;
  return {
      .name = "train",
      .summary = "Train a model on shards, alone or under srun or mpirun",
      .example =
          "srun -K --ntasks=4 --gpus-per-task=1 convoy train --data data/fashion --model resnet20 "
          "--out runs/first",
      .groups = {
          {"Run",
           {{"data", text, "DIR",
             "the folder of shards that `convoy pack` wrote, or a source for it"},
            {"model", text, "NAME",
             "simple-cnn; resnet18, 34, 50, 101, 152; the same with -cifar; resnet20, 32, 44, 56, "
             "110"},
            {"out", text, "RUN",
             "the run's folder; the same command again goes on from its last checkpoint"},
            {"config", text, "FILE",
             "a TOML file of these options; CONVOY_<OPTION> variables beat it, and the command "
             "line beats both"},
            {"epochs", number, "N", "passes over the data (default: 10)"},
            {"max-steps", number, "N", "end after N steps instead, however many epochs that takes"},
            {"batch-size", number, "N", "samples a step for each rank", "128"},
            {"global-batch", number, "N", "samples a step for the whole job, instead"},
            {"seed", number, "N", "for weights, order and augmentation", "0"}}},
          {"Optimizer",
           {{"optimizer", text, "NAME", "sgd, adam or adamw", "sgd"},
            {"lr", number, "X", "peak learning rate (default: 0.01 for sgd, else 0.001)"},
            {"momentum", number, "X", "for sgd", "0.9"},
            {"nesterov", flag, "", "Nesterov momentum"},
            {"betas", numbers, "X,Y", "for adam and adamw", "0.9,0.999"},
            {"eps", number, "X", "for adam and adamw", "1e-8"},
            {"weight-decay", number, "X", "(default: 0.01 for adamw, else 0)"},
            {"no-decay-on-norm", flag, "", "spare norms and biases from weight decay"},
            {"loss-scale", number, "X", "where fp16's dynamic loss scale starts", "65536"}}},
          {"Schedule",
           {{"schedule", text, "NAME", "constant, cosine, step, linear or poly", "constant"},
            {"warmup-epochs", number, "X", "length of the linear warm-up", "0"},
            {"milestones", numbers, "E,...", "epochs after which step multiplies by gamma"},
            {"gamma", number, "X", "for step", "0.1"},
            {"poly-power", number, "X", "for poly", "2"},
            {"min-lr", number, "X", "where the curve ends", "0"}}},
          {"Data",
           {augment_option(),
            image_size_option(),
            {"mean", numbers, "X,...",
             "on the 0-1 scale, one value or one a channel (default: the data's)"},
            {"std", numbers, "X,...", "likewise"},
            {"no-shuffle", flag, "", "take samples in the shards' order"},
            {"stream-data", flag, "",
             "load every batch from the host, even if the dataset fits on the GPU"},
            {"workers", number, "N", "threads that decode images, for each rank", "2"},
            {"stage-to", text, "DIR", "copy the shards to this folder on each node first"},
            {"data-cache", text, "DIR",
             "where a source that is not shards is packed (default: ~/.cache/convoy/data)"}}},
          {"Checkpoints",
           {{"checkpoint-every", text, "N|TIME",
             "steps, or a time such as 30s or 1h; each epoch's end has one too", "10m"},
            {"keep-last", number, "N", "how many of the newest stay", "3"},
            {"keep-every", text, "N",
             "keep one for good every N steps, or with 10epochs every ten epochs"},
            {"resume-from", text, "PATH",
             "fork this checkpoint, or this run's newest, into a new --out"},
            {"time-limit", text, "TIME",
             "save and exit with 75 ahead of this time, such as 4h or 12:00:00 (default: the Slurm "
             "job's end)"}}},
          device_options(),
          launch_options(),
          {"Progress",
           {{"log-every", number, "N", "steps between lines in a log", "50"},
            {"eval-every", number, "N", "epochs between evaluations", "1"}}}}};
}

TrainSettings read_train_settings(Options& options, const Job& job, const Metadata& earlier) {
  TrainSettings settings{
      .data = options.text("data"), .model = options.text("model"), .clock = job.clock};
  options.resolve("config", "");
  read_length(options, settings);
  read_batch(options, job.world, earlier, settings.step);
  settings.step.optimizer = read_optimizer(options);
  settings.step.decay_vectors = !options.flag("no-decay-on-norm");
  LossScaling& scaling = settings.step.scaling;
  scaling.initial = options.number("loss-scale", {scaling.floor, scaling.ceiling});
  settings.schedule = read_schedule(options);
  settings.sampling = {.seed = static_cast<std::uint64_t>(options.integer("seed", 0, INT64_MAX)),
                       .shuffle = !options.flag("no-shuffle"),
                       .augmentation = read_augmentation(options)};
  settings.image_size = read_image_size(options);
  settings.normalisation = {options.numbers("mean", {.highest = 1}),
                            options.numbers("std", {.highest = 1, .excludes_lowest = true})};
  // In PyTorch's job files, zero workers means loading without extra processes.
  settings.workers = std::max(static_cast<int>(options.integer("workers", 0, kMostWorkers)), 1);
  settings.stream_data = options.flag("stream-data");
  settings.log_every = options.integer("log-every", 1, kLongestRun);
  settings.eval_every = options.integer("eval-every", 1, kLongestRun);
  settings.saving = read_saving(options);
  settings.time_limit = read_time_limit(options, job);
  return settings;
}

Normalisation resolve_normalisation(Options& options, const Normalisation& given,
                                    const Normalisation& measured) {
  return {by_channel(options, "mean", given.mean, measured.mean),
          by_channel(options, "std", given.std, measured.std)};
}

}  // namespace convoy
