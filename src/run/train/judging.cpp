#include "run/train/judging.h"

#include <algorithm>
#include <cmath>

namespace convoy {

void judge(EvalRecord& result, const Metric& best_by, Progress& progress) {
  const double loss = result.scores[kLossMetric];
  progress.evaluated = true;
  progress.result = describe(result.scores) + (result.on_test ? ", on the test split" : "");
  // Nothing is chosen on a test split: there the best weights are the last.
  result.is_best = std::isfinite(loss) &&
                   (result.on_test || progress.best_step < 0 ||
                    improves(result.scores, best_by, progress.best_value, progress.best_loss));
  progress.since_best = result.is_best ? 0 : progress.since_best + 1;
  if (result.is_best) {
    progress.best_step = progress.step;
    progress.best_by = best_by.key;
    progress.best_value = result.scores[best_by];
    progress.best_loss = loss;
  }
}

const Goal* judge_goals(const EvalRecord& result, const Goals& goals, Progress& progress) {
  const auto met = std::ranges::find_if(goals, [&](const Goal& goal) {
    return std::isfinite(result.scores[kLossMetric]) && goal.is_met_by(result.scores[goal.metric]);
  });
  const bool has_met = met != goals.end();
  progress.reached = has_met ? met->metric.key : "";
  progress.reached_value = has_met ? result.scores[met->metric] : kUnmeasured;
  return has_met ? &*met : nullptr;
}

}  // namespace convoy
