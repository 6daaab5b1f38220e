#include "cli/optimizer_options.h"

#include "base/error.h"

namespace convoy {
namespace {

Optimizer read_optimizer(Options& options) {
  const int choice = options.choice<int>("optimizer", {"sgd", "adam", "adamw", "lars"});
  const bool lars = choice > static_cast<int>(OptimizerKind::adamw);
  Optimizer optimizer{.kind = lars ? OptimizerKind::sgd : static_cast<OptimizerKind>(choice),
                      .momentum = options.number("momentum", kBelowOne),
                      .nesterov = options.flag("nesterov"),
                      .eps = options.number("eps", {.lowest = 1e-30}),
                      .trust = lars ? options.number("trust", kPositive) : 0,
                      .largest_norm = options.number("clip-grad-norm", kNotNegative)};
  const bool sgd = optimizer.kind == OptimizerKind::sgd;
  if (optimizer.nesterov && (!sgd || optimizer.momentum == 0)) {
    throw InputError("--nesterov needs --optimizer sgd or lars, and a --momentum above 0");
  }
  const std::vector<double> betas = options.numbers("betas", kBelowOne);
  if (betas.size() != 2) {
    throw InputError("--betas takes two numbers, such as 0.9,0.999");
  }
  optimizer.beta1 = betas[0];
  optimizer.beta2 = betas[1];
  if (!options.given("lr")) {
    options.resolve("lr", lars ? "1" : sgd ? "0.01" : "0.001");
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

}  // namespace

OptionGroup optimizer_options() {
  using enum ValueKind;
  return {
      "Optimizer",
      {{"optimizer", text, "NAME", "sgd, adam, adamw or lars", "sgd"},
       {"lr", number, "X", "peak learning rate (default: 0.01 for sgd, 1 for lars, else 0.001)"},
       {"base-batch", number, "N",
        "the batch that the rates are meant for; they grow in proportion to the global batch"},
       {"head-lr", number, "X", "the classifier's peak rate (default: --lr)"},
       {"momentum", number, "X", "for sgd and lars", "0.9"},
       {"nesterov", flag, "", "Nesterov momentum"},
       {"betas", numbers, "X,Y", "for adam and adamw", "0.9,0.999"},
       {"eps", number, "X", "for adam and adamw", "1e-8"},
       {"weight-decay", number, "X", "(default: 0.01 for adamw, else 0)"},
       {"no-decay-on-norm", flag, "", "spare norms and biases from weight decay"},
       {"trust", number, "X", "for lars", "0.001"},
       {"clip-grad-norm", number, "X", "shrink the gradients to at most this norm; 0 never does",
        "0"},
       {"ema", number, "DECAY", "evaluate and save a moving average of the weights, such as 0.999",
        "0"},
       {"loss-scale", number, "X", "where fp16's dynamic loss scale starts", "65536"}}};
}

OptionGroup schedule_options() {
  using enum ValueKind;
  return {"Schedule",
          {{"schedule", text, "NAME", "constant, cosine, step, linear or poly", "constant"},
           {"warmup-epochs", number, "X", "length of the linear warm-up", "0"},
           {"milestones", numbers, "E,...", "epochs after which step multiplies by gamma"},
           {"gamma", number, "X", "for step", "0.1"},
           {"poly-power", number, "X", "for poly", "2"},
           {"min-lr", number, "X", "where the curve ends", "0"}}};
}

void read_optimization(Options& options, TrainSettings& settings) {
  StepConfig& step = settings.step;
  step.optimizer = read_optimizer(options);
  step.decay_vectors = !options.flag("no-decay-on-norm");
  step.scaling.initial = options.number("loss-scale", {step.scaling.floor, step.scaling.ceiling});
  step.average_decay = options.number("ema", kBelowOne);
  Schedule& schedule = settings.schedule = read_schedule(options);
  if (options.given("head-lr")) {
    if (schedule.lr == 0) {
      throw InputError(
          "--head-lr follows the curve of --lr, which is 0; to train the classifier alone, use "
          "--freeze backbone");
    }
    step.classifier_lr_factor = options.number("head-lr", kNotNegative) / schedule.lr;
  }
  if (options.given("base-batch")) {
    const double growth =
        step.global_batch / static_cast<double>(options.integer("base-batch", 1, INT32_MAX));
    schedule.lr *= growth;
    schedule.min_lr *= growth;
  }
}

}  // namespace convoy
