#include "run/setup/objective.h"

#include <algorithm>

#include "base/error.h"
#include "run/spec/effects.h"

namespace convoy {
namespace {

Loss resolve_loss(LossOptions& options, Task task) {
  const LossKind kind = options.kind.value_or(usual_loss(task));
  if (!suits(kind, task)) {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < kLossNames.size(); ++i) {
      if (suits(static_cast<LossKind>(i), task)) {
        names.emplace_back(kLossNames[i]);
      }
    }
    throw InputError(
        "--loss {} is not for the data's task, which is {}; give {}, or pack with another --task",
        name_of(kind), name_of(task), join(names, " or "));
  }
  if (*options.bce_sum && kind != LossKind::bce && is_meant_with(options.bce_sum, options.kind)) {
    throw InputError("{} has no effect with --loss {}; leave it out, or add --loss bce",
                     options.bce_sum.setting().where, name_of(kind));
  }
  options.kind.settle(kind);
  return {kind, *options.focal_gamma, *options.focal_alpha, *options.huber_delta,
          kind == LossKind::bce && *options.bce_sum};
}

void require_classes_where_needed(const TrainSpec& spec, Task task) {
  for (const auto& [option, is_on] : std::initializer_list<std::pair<const OptionBase*, bool>>{
           {&spec.loss.label_smoothing, *spec.loss.label_smoothing > 0},
           {&spec.loss.class_weights, spec.loss.class_weights.given()},
           {&spec.loader.balanced_sampling, *spec.loader.balanced_sampling}}) {
    if (is_on && task == Task::regression) {
      throw InputError(
          "{} is for classes and tags, and the data's task is a regression; leave it out",
          option->setting().where);
    }
  }
  if (*spec.loader.balanced_sampling && spec.loss.class_weights.value_or({}).balanced) {
    throw InputError(
        "--balanced-sampling and --class-weights balanced would favour rare classes twice over; "
        "keep one");
  }
}

std::vector<double> resolve_class_weights(const Option<ClassWeights>& option, const Split& split) {
  if (!option.given()) {
    return {};
  }
  const Task task = split.header().task;
  const std::vector<std::int64_t>& counts = split.class_counts();
  const auto all = static_cast<double>(split.size());
  const auto present = static_cast<double>(std::ssize(counts) - std::ranges::count(counts, 0));
  std::vector<double> weights = option->by_class;
  for (std::size_t i = 0; option->balanced && i < counts.size(); ++i) {
    const auto count = static_cast<double>(counts[i]);
    weights.push_back(count == 0              ? 0
                      : task == Task::classes ? all / present / count
                      : count == all          ? 1
                                              : (all - count) / count);
  }
  if (weights.size() != counts.size()) {
    throw InputError("--class-weights is '{}'; give balanced, or a number for each of the {} {}",
                     option.text(), counts.size(), outputs_of(task));
  }
  return weights;
}

// A classifier that is kept goes on in the units that it has learned.
TargetScale resolve_scale(const Dataset& data, const RunStart& start, ClassMatching matching) {
  const ModelCard card = start.resume != nullptr
                             ? ModelCard::from_metadata(start.resume->checkpoint.description)
                         : start.init != nullptr ? start.init->card
                                                 : ModelCard();
  const Task task = data.header().task;
  const Objective earlier = card.objective.value_or(Objective());
  if (start.resume != nullptr && earlier.task != task) {
    throw InputError(
        "the task of {} is {}, and the data's is {}; start from its weights with --init and a new "
        "--out",
        start.resume->path.string(), name_of(earlier.task), name_of(task));
  }
  if (task != Task::regression || earlier.task != task ||
      card.classes.size() != data.classes().size()) {
    return data.train().target_scale();
  }
  TargetScale scale;
  for (const int output : match_classes(data.classes(), card.classes,
                                        static_cast<int>(card.classes.size()), matching)) {
    scale.mean.push_back(earlier.scale.mean[output]);
    scale.std.push_back(earlier.scale.std[output]);
  }
  return scale.mean.empty() ? data.train().target_scale() : scale;
}

const Metric* require_metric(Task task, const std::string& key, const OptionBase& option) {
  const Metric* metric = find_metric(task, key);
  if (metric == nullptr) {
    std::vector<std::string> keys;
    std::ranges::transform(metrics_of(task), std::back_inserter(keys), &Metric::key);
    throw InputError("--{} {} is not for the data's task, which is {}; choose one of {}",
                     option.key(), key, name_of(task), join(keys, ", "));
  }
  return metric;
}

std::string how_to_hold_out(const Dataset& data) {
  return data.header().folds > 0 ? "add --fold I" : "pack it with --val-fraction or --folds";
}

// Time to accuracy is measured on test splits too.
void require_measurable_goals(const Option<Goals>& option, const Dataset& data) {
  for (const Goal& goal : *option) {
    require_metric(data.header().task, goal.metric.key, option);
    if (data.val() == nullptr) {
      throw InputError(
          "--stop-at needs a split to evaluate, and the data has none; {}, or give --stop-at none",
          how_to_hold_out(data));
    }
  }
}

const Metric* resolve_choice(ValidationOptions& options, const Dataset& data) {
  const Task task = data.header().task;
  const Metric* usual = metrics_of(task).data();
  const Metric* metric =
      require_metric(task, options.best_by.value_or(usual->key), options.best_by);
  if ((data.val() == nullptr || data.val_is_test()) &&
      (*options.patience > 0 ||
       (metric != usual && options.best_by.setting().origin > Origin::record))) {
    throw InputError("{} needs a validation split, and the data has {}; {}",
                     *options.patience > 0 ? "--patience" : "--best-by",
                     data.val_is_test() ? "only a test split, on which nothing is chosen" : "none",
                     how_to_hold_out(data));
  }
  options.best_by.settle(metric->key);
  return metric;
}

}  // namespace

void resolve_objective(TrainSpec& spec, const Dataset& data, const RunStart& start,
                       TrainConfig& config) {
  const Task task = data.header().task;
  const TargetScale scale = resolve_scale(data, start, config.class_matching);
  require_classes_where_needed(spec, task);
  config.step.objective = {task, resolve_loss(spec.loss, task), scale};
  config.step.class_weights = resolve_class_weights(spec.loss.class_weights, data.train());
  config.best_by = resolve_choice(spec.validation, data);
  require_measurable_goals(spec.validation.stop_at, data);
  if (*spec.loader.balanced_sampling) {
    config.sampling.balance = std::make_shared<BalancedOrder>(data.train());
  }
}

}  // namespace convoy
