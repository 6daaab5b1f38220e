#include "run/train/evaluation.h"

#include "compiler/runtime/pipeline.h"

namespace convoy {

void evaluate_all(Ensemble& ensemble, std::span<BatchSource* const> sources, Activity& activity,
                  const std::function<void(const EvaluatedBatch&)>& use,
                  const std::function<bool()>& gives_up) {
  const BatchSource& first = *sources.front();
  const Sampler& sampler = first.sampler();
  const auto submit = [&](std::int64_t i) {
    activity.enter(Phase::loading);
    for (BatchSource* source : sources) {
      source->acquire(i);
    }
    activity.enter(Phase::evaluating);
    ensemble.submit(first.slot_of(i));
  };
  const auto retire = [&](std::int64_t i) {
    EvaluatedBatch batch{.outputs = ensemble.collect(first.slot_of(i), sampler.counted(i))};
    for (BatchSource* source : sources) {
      source->release();
    }
    for (int position = 0; position < sampler.counted(i); ++position) {
      batch.samples.push_back(sampler.sample_at(sampler.cursor(i), position));
    }
    use(batch);
  };
  Pipeline pipeline(ensemble.steps_in_flight(), submit, retire);
  while (pipeline.retired() < sampler.steps() && !gives_up()) {
    pipeline.advance(sampler.steps());
  }
  pipeline.run_to(pipeline.submitted());
}

Truth truth_of(const Split& split, std::int64_t sample, std::vector<float>& row) {
  row.resize(split.header().task == Task::classes ? 0 : split.header().classes.size());
  if (!row.empty()) {
    split.targets(sample, row);
  }
  return {split.label(sample), row};
}

}  // namespace convoy
