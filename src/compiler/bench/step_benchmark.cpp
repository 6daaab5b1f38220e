#include "compiler/bench/step_benchmark.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/quantile.h"
#include "base/stopwatch.h"
#include "compiler/runtime/pipeline.h"
#include "compiler/runtime/synthetic.h"

namespace convoy {
namespace {

constexpr int kWarmUpSteps = 3;
constexpr double kLearningRate = 0.01;

}  // namespace

StepBenchmark::StepBenchmark(Backend& backend, const Graph& network, StepPlan step)
    : backend_(backend),
      network_(network),
      engine_(backend, std::move(step), backend.traits().steps_in_flight) {}

void StepBenchmark::warm_up() {
  start_synthetic(engine_, network_, 0);
  time_steps(kWarmUpSteps);
}

std::vector<double> StepBenchmark::time_steps(int steps) {
  const int slots = engine_.steps_in_flight();
  std::vector<double> seconds(steps);
  StepState state;
  Stopwatch watch;
  Pipeline(
      slots, [&](std::int64_t i) { engine_.train(static_cast<int>(i % slots), kLearningRate); },
      [&](std::int64_t i) {
        state = engine_.collect(static_cast<int>(i % slots));
        seconds[i] = watch.lap();
      })
      .run_to(steps);
  if (!std::isfinite(state.loss)) {
    throw Error(
        "the benchmark's loss became {}, so its steps were skipped and their time means "
        "nothing; try fewer --steps or a larger batch",
        state.loss);
  }
  return seconds;
}

std::vector<double> StepBenchmark::time_instructions(int repeats) {
  Executor& executor = engine_.training();
  const std::vector<Instruction>& instructions = executor.program().instructions;
  std::vector<std::vector<double>> samples(instructions.size());
  const Event done = backend_.create_event();
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (std::size_t i = 0; i < instructions.size(); ++i) {
      Stopwatch watch;
      executor.launch(i);
      backend_.drain(instructions[i].lane, done);
      samples[i].push_back(watch.lap());
    }
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

}  // namespace convoy
