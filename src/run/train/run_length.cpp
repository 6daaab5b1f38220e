#include "run/train/run_length.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace convoy {

RunLength::RunLength(const TrainConfig& config, const Dataset& data)
    : steps_per_epoch(data.train().size() / config.step.global_batch),
      eval_every(data.val() != nullptr ? config.eval_every : 0),
      patience(config.patience),
      goals(config.goals) {
  if (steps_per_epoch == 0) {
    throw InputError(
        "the global batch of {} is larger than the {} training samples in {}; lower --batch-size "
        "or --global-batch",
        config.step.global_batch, data.train().size(), config.data.string());
  }
  const std::int64_t by_epochs = config.epochs.value_or(0) * steps_per_epoch;
  steps = config.max_steps.value_or(by_epochs);
  schedule_steps = std::max(steps, by_epochs);
  sizes = schedule_sizes(config.sizes, schedule_steps);
}

bool RunLength::evaluation_due(const Progress& progress) const {
  return eval_every > 0 && progress.step > 0 && !progress.evaluated &&
         (progress.step == steps || progress.step % (steps_per_epoch * eval_every) == 0);
}

bool RunLength::has_reached_goal(const Progress& progress) const {
  return progress.evaluated && std::ranges::any_of(goals, [&](const Goal& goal) {
           return goal.metric.key == progress.reached && goal.is_met_by(progress.reached_value);
         });
}

bool RunLength::is_finished(const Progress& progress) const {
  return has_reached_goal(progress) || has_lost_patience(progress) ||
         (progress.step == steps && !evaluation_due(progress));
}

std::string RunLength::what_would_extend(const Progress& progress) const {
  std::vector<std::string> needs;
  if (has_reached_goal(progress)) {
    needs.emplace_back("a further --stop-at");
  }
  if (has_lost_patience(progress)) {
    needs.emplace_back("more --patience");
  }
  if (progress.step == steps) {
    needs.emplace_back("more --epochs or --max-steps");
  }
  return join(needs, " and ");
}

}  // namespace convoy
