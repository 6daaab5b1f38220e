#include "run/train/evaluation.h"

#include <algorithm>

#include <cmath>
#include "compiler/runtime/pipeline.h"

namespace convoy {

EvalTotals evaluate_all(Engine& engine, BatchSource& batches, World& world,
                        const EvaluationHooks& hooks) {
  const Sampler& sampler = batches.sampler();
  const auto submit = [&](std::int64_t i) {
    world.activity().enter(Phase::loading);
    const int slot = batches.acquire(i);
    hooks.before(engine.batches()[slot]);
    world.activity().enter(Phase::evaluating);
    engine.evaluate(slot);
  };
  const auto retire = [&](std::int64_t i) {
    engine.collect(batches.slot_of(i));
    const Cursor cursor = sampler.cursor(i);
    const auto count =
        std::clamp<std::int64_t>(cursor.samples - cursor.place, 0, sampler.share().count);
    hooks.after({batches.slot_of(i), cursor.place, static_cast<int>(count)});
    batches.release();
  };
  Pipeline pipeline(engine.steps_in_flight(), submit, retire);
  while (pipeline.retired() < sampler.steps() && !hooks.gives_up()) {
    pipeline.advance(sampler.steps());
  }
  pipeline.run_to(pipeline.submitted());
  EvalTotals totals = engine.take_totals();
  world.sum(&totals, sizeof totals / sizeof(double), DType::f64);
  return totals;
}

Prediction prediction_of(const Engine& engine, const Graph& network, int slot, int position) {
  std::vector<double> logits = engine.output(slot, engine.layout().logits, position);
  logits.resize(network.classes());
  const auto top = std::ranges::max_element(logits);
  double total = 0;
  for (const double logit : logits) {
    total += std::exp(logit - *top);
  }
  return {static_cast<int>(top - logits.begin()), 1 / total};
}

}  // namespace convoy
