#include "run/train/announcement.h"

#include <fmt/format.h>

#include "base/text.h"
#include "run/report/spending.h"

namespace convoy {

void announce(const Graph& network, const Dataset& data, const Engine& engine,
              const std::string& device, Logger& logger) {
  const StepConfig& step = engine.config();
  logger.info(fmt::format("model  {}, {} parameters, {}", network.name(),
                          with_commas(count_parameters(network)), name_of(step.precision)));
  logger.info(fmt::format(
      "data   {} train and {} {} images of {}, {} {}{}", with_commas(data.train().size()),
      with_commas(data.val() != nullptr ? data.val()->size() : 0),
      data.val_is_test() ? "test" : "val", describe_map(network.image()), data.classes().size(),
      outputs_of(data.header().task), engine.holds_dataset() ? ", kept on the GPU" : ""));
  if (data.val() == nullptr) {
    logger.warning(
        fmt::format("the data has no validation split, so nothing is evaluated, and there will be "
                    "no best weights; {}",
                    data.header().folds > 0 ? "--fold I holds a fold out"
                                            : "`convoy pack --val-fraction 0.2` carves one"));
  }
  logger.info(fmt::format("ranks  {} on {}, {} each, global batch {}", step.ranks, device,
                          human_bytes(engine.device_bytes()), step.global_batch));
}

void announce(const SizeSchedule& sizes, Logger& logger) {
  std::vector<std::string> stages;
  stages.reserve(sizes.stages.size());
  for (const auto& [step, size] : sizes.stages) {
    stages.push_back(fmt::format("{}x{} from step {}", size.height, size.width, step + 1));
  }
  if (!stages.empty()) {
    logger.info("sizes  " + join(stages, ", "));
  }
}

void announce(const FastPaths& paths, Logger& logger) {
  if (!paths.kept.empty()) {
    logger.info("speed  " + join(paths.kept, "\n       "));
  }
}

void suggest_precision(const Traits& traits, Logger& logger) {
  if (traits.multiplies_bf16) {
    logger.info(
        "speed  this processor multiplies bf16, so a run with --precision bf16 would be faster");
  }
}

void explain_end(const Progress& progress, const RunLength& length, const Metric& best_by,
                 const Spending& spent, Logger& logger) {
  if (progress.step < length.steps) {
    logger.info(
        fmt::format("ending at step {} of {}: no better {} in {} evaluation(s) (--patience)",
                    progress.step, length.steps, best_by.title, progress.since_best));
  }
  for (const Goal& goal : length.goals) {
    logger.info(
        fmt::format("{} was not reached in {} (--stop-at)", describe(goal), describe(spent)));
  }
}

std::string summary(const Progress& progress, const Path& run) {
  return fmt::format("{} steps{}{}; weights in {}", progress.step,
                     progress.result.empty() ? "" : ": ", progress.result,
                     (run / kLastWeights).string());
}

}  // namespace convoy
