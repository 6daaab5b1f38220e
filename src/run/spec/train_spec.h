// What the user asks of a training run. An option must stay as it was when the run goes on from a
// checkpoint, unless its line says otherwise.
#pragma once

#include "base/text.h"
#include "compiler/model/zoo.h"
#include "run/metrics/metric.h"
#include "run/spec/pace_syntax.h"
#include "run/spec/shared_options.h"
#include "run/train/schedule.h"

namespace convoy {

enum class OptimizerName : std::uint8_t { sgd, adam, adamw, lars };

// clang-format off

struct ModelOptions final : OptionGroup {
  explicit ModelOptions(OptionGroup* parent) : OptionGroup(parent, "Model") {}
  Option<std::string> name{this, "--model NAME", "", syntax::name_or_path(),
      "a built-in model, such as resnet50 (`convoy model` lists them), or a .toml file"};
  Option<Path> init{this, "--init FILE", "", syntax::path(),
      "start from these weights (a file, or the hub's OWNER/NAME), their model and preprocessing",
      {.alias = "initial-checkpoint"}};
  Option<std::vector<std::string>> freeze{this, "--freeze STAGE", "", syntax::words(),
      "train nothing up to and including this stage, such as layer2; backbone leaves only the "
      "classifier, and none undoes a parent's", {.needs = "init,resume-from", .off = "none"}};
  Option<ClassMatching> match_classes =
      class_matching_option(this, {.on_resume = OnResume::free, .needs = "init,resume-from"});
  Flag zero_gamma{this, "--zero-gamma", "false", syntax::flag(),
      "start each residual block's last norm at zero", {.needs = "!init,resume-from"}};
  Option<double> dropout{this, "--dropout P", "0", syntax::number(kBelowOne),
      "before the classifier", {.alias = "drop"}};
  Option<double> drop_path{this, "--drop-path P", "0", syntax::number(kBelowOne),
      "skip residual blocks at random, from never at the first to this often at the last"};
};

struct LossOptions final : OptionGroup {
  explicit LossOptions(OptionGroup* parent) : OptionGroup(parent, "Loss") {}
  Option<LossKind> kind{this, "--loss NAME", "", syntax::named<LossKind>(kLossNames),
      "ce, bce or focal for classes; bce or focal for tags; mse, l1 or huber for a regression "
      "(default: the first of each)"};
  Flag bce_sum{this, "--bce-sum", "false", syntax::flag(),
      "sum bce over a sample's outputs, so that cross-entropy's rates carry over"};
  Option<double> focal_gamma{this, "--focal-gamma X", "2", syntax::number({.highest = 100}),
      "how much less the easy outputs count", {.needs = "loss=focal"}};
  Option<double> focal_alpha{this, "--focal-alpha X", "0.25", syntax::number({-1, 1}),
      "the share of positives, or -1 for no weighting", {.needs = "loss=focal"}};
  Option<double> huber_delta{this, "--huber-delta X", "1", syntax::number(kPositive),
      "where the loss turns linear, in standard deviations", {.needs = "loss=huber"}};
  Option<double> label_smoothing{this, "--label-smoothing X", "0", syntax::number(kUpToOne),
      "the part of a target that all classes share", {.alias = "smoothing"}};
  Option<ClassWeights> class_weights{this, "--class-weights balanced|X,...", "",
      syntax::class_weights(), "how much each class, or each tag's positives, count in the loss"};
};

struct ValidationOptions final : OptionGroup {
  explicit ValidationOptions(OptionGroup* parent) : OptionGroup(parent, "Validation") {}
  Option<int> fold = fold_option(this);
  Option<std::string> best_by{this, "--best-by METRIC", "", syntax::one_word_of(metric_keys()),
      "what chooses the best weights: " + join(metric_keys(), ", ") +
          " (default: top1, map or r2, by the task)", {.alias = "eval-metric"}};
  Option<int> patience{this, "--patience EVALS", "0", syntax::integer(0, kLongestRun),
      "end after so many evaluations without better weights; 0 never does, and a run remembers it",
      {.on_resume = OnResume::remembered, .same_on_ranks = true}};
  Option<Goals> stop_at{this, "--stop-at METRIC=X", "none", syntax::goals(),
      "end at the first evaluation that reaches this, such as top1=75.9, or any of several; none "
      "never does, and a run remembers it",
      {.on_resume = OnResume::remembered, .same_on_ranks = true, .accumulates = true, .off = "none"}};
  Flag tta = tta_option(this);
};

struct OptimizerOptions final : OptionGroup {
  explicit OptimizerOptions(OptionGroup* parent) : OptionGroup(parent, "Optimizer") {}
  Option<OptimizerName> name{this, "--optimizer NAME", "sgd",
      syntax::one_of<OptimizerName>({{"sgd", OptimizerName::sgd}, {"adam", OptimizerName::adam},
                                     {"adamw", OptimizerName::adamw},
                                     {"lars", OptimizerName::lars}}),
      "sgd, adam, adamw or lars", {.alias = "opt"}};
  Option<double> lr{this, "--lr X", "", syntax::number(kNotNegative),
      "peak learning rate (default: 0.01 for sgd, 1 for lars, else 0.001)",
      {.alias = "learning-rate"}};
  Option<int> base_batch{this, "--base-batch N", "", syntax::integer(1, INT32_MAX),
      "the batch that the rates are meant for; they grow in proportion to the global batch"};
  Option<double> head_lr{this, "--head-lr X", "", syntax::number(kNotNegative),
      "the classifier's peak rate (default: --lr)"};
  Option<double> layer_decay{this, "--layer-decay X", "1", syntax::number({0.01, 1}),
      "each layer learns at this multiple of the rate of the one after it, such as 0.8"};
  Option<double> momentum{this, "--momentum X", "0.9", syntax::number(kBelowOne),
      "for sgd and lars", {.needs = "optimizer=sgd,lars"}};
  Flag nesterov{this, "--nesterov", "false", syntax::flag(), "Nesterov momentum",
      {.needs = "optimizer=sgd,lars"}};
  Option<std::vector<double>> betas{this, "--betas X,Y", "0.9,0.999", syntax::numbers(kBelowOne),
      "for adam and adamw", {.alias = "opt-betas", .needs = "optimizer=adam,adamw"}};
  Option<double> eps{this, "--eps X", "1e-8", syntax::number({.lowest = 1e-30}),
      "for adam and adamw", {.alias = "opt-eps", .needs = "optimizer=adam,adamw,lars"}};
  Option<double> weight_decay{this, "--weight-decay X", "", syntax::number(kNotNegative),
      "(default: 0.01 for adamw, else 0)"};
  Flag no_decay_on_norm{this, "--no-decay-on-norm", "false", syntax::flag(),
      "spare norms and biases from weight decay"};
  Option<double> trust{this, "--trust X", "0.001", syntax::number(kNotNegative), "for lars",
      {.needs = "optimizer=lars"}};
  Option<double> clip_grad_norm{this, "--clip-grad-norm X", "0", syntax::number(kNotNegative),
      "shrink the gradients to at most this norm; 0 never does", {.alias = "clip-grad"}};
  Option<double> ema{this, "--ema DECAY", "0", syntax::number(kBelowOne),
      "evaluate and save a moving average of the weights, such as 0.999",
      {.alias = "model-ema-decay"}};
  Option<double> loss_scale{this, "--loss-scale X", "65536",
      syntax::number({LossScaling().floor, LossScaling().ceiling}),
      "where fp16's dynamic loss scale starts", {.needs = "precision=fp16,auto"}};
};

struct ScheduleOptions final : OptionGroup {
  explicit ScheduleOptions(OptionGroup* parent) : OptionGroup(parent, "Schedule") {}
  Option<ScheduleKind> kind{this, "--schedule NAME", "constant",
      syntax::one_of<ScheduleKind>({{"constant", ScheduleKind::constant},
                                    {"cosine", ScheduleKind::cosine}, {"step", ScheduleKind::step},
                                    {"linear", ScheduleKind::linear},
                                    {"poly", ScheduleKind::poly}}),
      "constant, cosine, step, linear or poly", {.alias = "sched"}};
  Option<double> warmup_epochs{this, "--warmup-epochs X", "0", syntax::number(kNotNegative),
      "length of the linear warm-up"};
  Option<std::vector<double>> milestones{this, "--milestones E,...", "", syntax::numbers(kPositive),
      "epochs after which step multiplies by gamma",
      {.alias = "decay-milestones", .needs = "schedule=step"}};
  Option<double> gamma{this, "--gamma X", "0.1", syntax::number(kPositive), "for step",
      {.alias = "decay-rate", .needs = "schedule=step"}};
  Option<double> poly_power{this, "--poly-power X", "2", syntax::number(kPositive), "for poly",
      {.needs = "schedule=poly"}};
  Option<double> min_lr{this, "--min-lr X", "0", syntax::number(kNotNegative),
      "where the curve ends", {.needs = "schedule=cosine,step,linear,poly"}};
  Option<std::vector<SizeChange>> sizes{this, "--size-schedule AT:N,...", "none", syntax::size_changes(),
      "from each fraction of the run on, train at that image size, such as 0:128,0.4:160,0.8:224; "
      "the last one is the --image-size", {.off = "none"}};
};

struct LoaderOptions final : OptionGroup {
  explicit LoaderOptions(OptionGroup* parent) : OptionGroup(parent, "Data") {}
  Flag no_shuffle{this, "--no-shuffle", "false", syntax::flag(),
      "take samples in the shards' order"};
  Option<Shuffle> shuffle = shuffle_option(this, "auto",
      "global (over all samples), blocks (few large reads, of shards from `pack --shuffle`), or "
      "auto (blocks where such shards do not fit in a node's memory)");
  Option<int> virtual_nodes{this, "--virtual-nodes N", "", syntax::integer(1, kLargestBatch),
      "the streams of blocks that fill a batch (default: one for 16 samples of it, and at least 32)",
      {.needs = "shuffle=blocks,auto"}};
  Option<int> shuffle_window{this, "--shuffle-window N", "", syntax::integer(1, 1 << 24),
      "how many samples of each are shuffled together (default: about 16 MiB of them)",
      {.needs = "shuffle=blocks,auto"}};
  Flag balanced_sampling{this, "--balanced-sampling", "false", syntax::flag(),
      "draw each class or tag equally often, repeating the samples of rare ones"};
  Flag stream_data{this, "--stream-data", "false", syntax::flag(),
      "load every batch from the host, even if the dataset fits on the GPU", kFree};
  Option<int> workers = workers_option(this);
  Option<Path> stage_to{this, "--stage-to DIR", "", syntax::path(),
      "copy the shards that a node needs to this folder on it first", kFree};
  Option<Path> data_cache{this, "--data-cache DIR", "", syntax::path(),
      "where a source that is not shards is packed (default: ~/.cache/convoy/data)", kFree};
};

struct CheckpointOptions final : OptionGroup {
  explicit CheckpointOptions(OptionGroup* parent) : OptionGroup(parent, "Checkpoints") {}
  Option<StepsOrTime> every{this, "--checkpoint-every N|TIME", "10m", syntax::steps_or_time(),
      "steps, or a time such as 30s or 1h; each epoch's end has one too", kFree};
  Option<int> keep_last{this, "--keep-last N", "3", syntax::integer(1, kLongestRun),
      "how many of the newest stay; a run remembers it",
      {.on_resume = OnResume::remembered, .alias = "checkpoint-hist"}};
  Option<StepsOrEpochs> keep_every{this, "--keep-every N", "", syntax::steps_or_epochs(),
      "keep one for good every N steps, or with 10epochs every ten epochs",
      {OnResume::remembered}};
  Option<Path> resume_from{this, "--resume-from PATH", "", syntax::path(),
      "fork this checkpoint, or this run's newest, into a new --out", kFree};
  Option<double> time_limit{this, "--time-limit TIME", "", syntax::seconds(),
      "save and exit with 75 ahead of this time, such as 4h or 12:00:00 (default: the Slurm job's "
      "end)", kFree};
};

struct ProgressOptions final : OptionGroup {
  explicit ProgressOptions(OptionGroup* parent) : OptionGroup(parent, "Progress") {}
  Option<int> log_every{this, "--log-every N", "50", syntax::integer(1, kLongestRun),
      "steps between lines in a log",
      {.on_resume = OnResume::free, .alias = "print-interval,log-interval"}};
  Option<int> eval_every{this, "--eval-every N", "1", syntax::integer(1, kLongestRun),
      "epochs between evaluations", {.on_resume = OnResume::free, .same_on_ranks = true}};
  Option<int> images_every{this, "--images-every N", "10", syntax::integer(1, kLongestRun),
      "epochs between misclassified images in TensorBoard", kFree};
};

struct TrainSpec final : OptionGroup {
  explicit TrainSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Run") {}
  // Resuming compares the data itself, wherever it lies.
  Option<Path> data{this, "--data DIR", "", syntax::path(),
      "the folder of shards that `convoy pack` wrote, or a source for it",
      {.on_resume = OnResume::free, .alias = "data-path,data-dir"}};
  Option<Path> out{this, "--out RUN", "", syntax::path(),
      "the run's folder; the same command again goes on from its last checkpoint",
      {.on_resume = OnResume::free, .alias = "output-dir,output"}};
  Option<std::string> config{this, "--config FILE", "", syntax::name_or_path(),
      "a TOML file of these options, or a recipe's name; CONVOY_<OPTION> variables beat it, and "
      "the command line beats both", kFree};
  Option<int> epochs{this, "--epochs N", "", syntax::integer(1, kLongestRun),
      "passes over the data (default: 10)",
      {.on_resume = OnResume::may_grow, .alias = "num-train-epochs"}};
  Option<int> max_steps{this, "--max-steps N", "", syntax::integer(1, kLongestRun),
      "end after N steps instead, however many epochs that takes", {OnResume::may_grow}};
  Option<int> batch_size{this, "--batch-size N", "128", syntax::integer(1, kLargestBatch),
      "samples a step for each rank; unless it is given, fewer for a small dataset", kFree};
  Option<int> global_batch{this, "--global-batch N", "", syntax::integer(1, kLargestBatch),
      "samples a step for the whole job, instead"};
  Option<std::int64_t> seed{this, "--seed N", "0", syntax::long_integer(0, INT64_MAX),
      "for weights, order and augmentation"};
  ModelOptions model{this};
  LossOptions loss{this};
  ValidationOptions validation{this};
  OptimizerOptions optimizer{this};
  ScheduleOptions schedule{this};
  StepOptions step{this};
  AugmentationOptions augmentation{this};
  PreprocessingOptions preprocessing{this};
  LoaderOptions loader{this};
  CheckpointOptions checkpoints{this};
  DeviceOptions device{this};
  LaunchOptions launch{this};
  ProgressOptions progress{this};
};


// For a job script, once `convoy train` has ended.
struct TriageSpec final : OptionGroup {
  explicit TriageSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Triage") {}

  Option<int> status{this, "--status N", "", syntax::integer(0, 255), "that the job ended with"};
  Option<int> max_stalls{this, "--max-stalls N", "3", syntax::integer(1, kLongestRun),
      "how many attempts in a row may end without a new checkpoint"};
  TrainSpec train{this};
};
// clang-format on

}  // namespace convoy
